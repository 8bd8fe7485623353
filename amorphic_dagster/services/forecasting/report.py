"""What a forecast's report says, gathered as the series go by."""

import heapq
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from amorphic_dagster.errors import counted
from amorphic_dagster.services.forecasting import Key, Verdict

PLOTTED = 8
LISTED = 200


def name_of(key: Key) -> str:
    return " / ".join("(no id)" if part is None else str(part) for part in key) or "all rows"


@dataclass
class Tally:
    statuses: Counter[str] = field(default_factory=Counter)
    models: Counter[str] = field(default_factory=Counter)
    reused: int = 0
    _errors: list[tuple[float, ...]] = field(default_factory=list)
    _largest: list[tuple[float, int, Verdict]] = field(default_factory=list)
    _without: dict[str, list[Verdict]] = field(default_factory=lambda: {"failed": [], "skipped": []})

    def add(self, verdict: Verdict) -> None:
        self.statuses[verdict.status] += 1
        self.reused += verdict.reused
        if (choice := verdict.choice) is None or verdict.prediction is None:
            if len(self._without[verdict.status]) < LISTED:
                self._without[verdict.status].append(verdict)
            return
        self.models[choice.model] += 1
        if choice.mae is not None:
            volume = choice.mae / choice.wape if choice.wape else np.nanmean(np.abs(verdict.history))
            self._errors.append((choice.mae, choice.seasonal_naive_mae or 0, float(volume), choice.coverage or 0))
        keep = heapq.heappush if len(self._largest) < LISTED else heapq.heappushpop
        keep(self._largest, (float(np.abs(verdict.prediction.mean).sum()), -self.statuses.total(), verdict))

    @property
    def largest(self) -> list[Verdict]:
        return [verdict for *_, verdict in sorted(self._largest, reverse=True)]

    @property
    def summary(self) -> str:
        """Counts alone, so that it may be shown to anybody."""
        others = (f"{self.statuses[status]:,} {status}" for status in ("skipped", "failed") if self.statuses[status])
        return ", ".join([f"{self.statuses['forecast']:,} of {self.statuses.total():,} series forecast", *others])

    @property
    def errors(self) -> dict[str, float]:
        if not self._errors:
            return {}
        errors = np.array(self._errors)
        mae, naive, volume, coverage = errors.sum(axis=0)
        shares = {"wape": mae / volume, "seasonal_naive_wape": naive / volume} if volume else {}
        shares |= {"coverage": coverage / len(errors), "beat_seasonal_naive": (errors[:, 0] < errors[:, 1]).mean()}
        return {name: round(float(share), 4) for name, share in shares.items()}

    def figures(self, notes: list[str]) -> dict[str, Any]:
        unlisted = self.statuses.total() - len(self._largest) - sum(map(len, self._without.values()))
        return {
            "summary": self.summary,
            "notes": notes
            + [f"Not listed here: {counted(unlisted, 'more row')} of the series table."] * bool(unlisted),
            "errors": self.errors,
            "models": dict(self.models.most_common()),
            "series": [_row(v) for v in (*self._without["failed"], *self.largest, *self._without["skipped"])],
        }


def _row(verdict: Verdict) -> dict[str, str]:
    errors = {name: getattr(verdict.choice, name, None) for name in ("mae", "seasonal_naive_mae", "wape", "coverage")}
    return {
        "series": name_of(verdict.key),
        "status": verdict.status,
        "model": verdict.choice.model if verdict.choice else "",
        **{name: "" if value is None else f"{value:.4g}" for name, value in errors.items()},
        "reason": verdict.reason,
    }
