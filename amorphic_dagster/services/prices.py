"""List prices, for estimates. `prices` in amorphic.yaml overrides any of them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Price:
    usd: float
    per: str  # such as "page"
    as_of: str  # when the figure was last checked, and for which Region
