"""Runs the sides of a case in turn, each as a whole process in an empty folder, and judges the medians."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.parts import PARTS_FILE

AMORPHIC = [sys.executable, "-m", "amorphic_dagster"]
ENVIRONMENT = os.environ | {
    "DAGSTER_DISABLE_TELEMETRY": "1",
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "PYTHONPATH": str(Path(__file__).parents[1]),  # for `python -m benchmarks...` in another folder
}


class WrongResult(Exception):
    """A side failed or did other work than was asked, so its time means nothing."""


class Usage(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


@dataclass(frozen=True)
class Side:
    """Only `command` is timed. `result` and `prepare` are given the folder that it runs in."""

    name: str
    command: Sequence[str | Path]
    result: Callable[[Path], object]
    expected: object
    prepare: Callable[[Path], object] = lambda _: None


@dataclass(frozen=True)
class Ratio:
    """One side takes at most so many times the wall time of another."""

    side: str
    other: str
    most: float

    def judge(self, usage: Mapping[str, Usage]) -> tuple[bool, str]:
        ours, theirs = usage[self.side], usage[self.other]
        ratio = ours.wall / theirs.wall
        figures = f"{ratio:.2f} (CPU {ours.cpu / theirs.cpu:.2f}), at most {self.most:g}"
        return ratio <= self.most, f"{self.side} / {self.other}: {figures}"


@dataclass(frozen=True)
class MemoryLimit:
    side: str
    megabytes: float

    def judge(self, usage: Mapping[str, Usage]) -> tuple[bool, str]:
        peak = usage[self.side].megabytes
        return peak < self.megabytes, f"{self.side}: {peak:,.0f} MB, under {self.megabytes:,.0f}"


@dataclass(frozen=True)
class TimeLimit:
    side: str
    seconds: float

    def judge(self, usage: Mapping[str, Usage]) -> tuple[bool, str]:
        wall = usage[self.side].wall
        return wall <= self.seconds, f"{self.side}: {wall:.1f} s, at most {self.seconds:g}"


def measure(sides: Sequence[Side], repeats: int) -> dict[str, Usage]:
    """The sides alternate, so that a change in the machine's load falls on all of them."""
    rounds = [{name: used for side in sides for name, used in _run(side).items()} for _ in range(repeats)]
    return {name: Usage(*map(median, zip(*(usage[name] for usage in rounds), strict=True))) for name in rounds[0]}


def _run(side: Side) -> dict[str, Usage]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        side.prepare(folder)
        os.sync()  # so that no side waits for the disk to take what an earlier one wrote
        stopwatch = [sys.executable, "-I", Path(__file__).with_name("stopwatch.py"), *side.command]
        done = subprocess.run(stopwatch, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
        if done.returncode:
            raise WrongResult(f"{side.name} failed:\n{done.stderr[-2000:]}")
        if (found := side.result(folder)) != side.expected:
            raise WrongResult(f"{side.name} produced {found}, not {side.expected}")
        whole = Usage(*json.loads(done.stdout))
        if not (folder / PARTS_FILE).exists():
            return {side.name: whole}
        parts = json.loads((folder / PARTS_FILE).read_text())
        return {f"{side.name}: {part}": Usage(wall, cpu, whole.megabytes) for part, (wall, cpu) in parts.items()}
