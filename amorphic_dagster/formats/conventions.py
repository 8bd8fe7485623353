"""How a file spells what could be read in two ways."""

from dataclasses import dataclass


class BadValue(Exception):
    """A value does not fit its column. The text completes a sentence that starts with the value."""


class Ambiguous(BadValue):
    """A value has no single reading until the rest of the file, or the definition, settles a convention."""


@dataclass(frozen=True)
class Conventions:
    decimal_separator: str | None = None
    # Where commas may well be decimal, `1.234` is no safer than `1,234`.
    doubt_points: bool = False
    day_first: bool | None = None
    date_format: str | None = None
    timezone: str | None = None
    null_values: tuple[str, ...] = ()
