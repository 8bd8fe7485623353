"""A per-file node on 10,000 files, with a service that answers at once."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from benchmarks import instant_service
from benchmarks.harness import Side, Usage
from benchmarks.notes import Notes, translations


@dataclass
class Rate:
    """Files a second over the whole process, with Dagster's start."""

    side: str
    least: float
    files: int = 10_000

    def judge(self, usage: Mapping[str, Usage]) -> tuple[bool, str]:
        rate, by_cpu = (self.files / seconds for seconds in usage[self.side][:2])
        figures = f"{rate:,.0f} files a second (CPU {by_cpu:,.0f}), at least {self.least:g}"
        return rate >= self.least, f"{self.side}: {figures}"


TARGETS = [Rate("amorphic", 500)]


def sides(data: Path, scale: float) -> list[Side]:
    TARGETS[0].files = max(1, round(10_000 * scale))
    notes = Notes.write(data, TARGETS[0].files)
    return [Side("amorphic", [sys.executable, instant_service.__file__], translations, notes.translated, notes.upload)]
