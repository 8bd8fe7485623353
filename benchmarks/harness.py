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

AMORPHIC = [sys.executable, "-m", "amorphic_dagster"]
_NO_TELEMETRY = {"DAGSTER_DISABLE_TELEMETRY": "1", "RUNTIME__DLTHUB_TELEMETRY": "false"}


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


def measure(sides: Sequence[Side], repeats: int) -> dict[str, Usage]:
    """The sides alternate, so that a change in the machine's load falls on all of them."""
    rounds = [[_run(side) for side in sides] for _ in range(repeats)]
    return {
        side.name: Usage(*map(median, zip(*runs, strict=True)))
        for side, runs in zip(sides, zip(*rounds, strict=True), strict=True)
    }


def _run(side: Side) -> Usage:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        side.prepare(folder)
        os.sync()  # so that no side waits for the disk to take what an earlier one wrote
        stopwatch = [sys.executable, "-I", Path(__file__).with_name("stopwatch.py"), *side.command]
        done = subprocess.run(stopwatch, cwd=folder, env=os.environ | _NO_TELEMETRY, capture_output=True, text=True)
        if done.returncode:
            raise WrongResult(f"{side.name} failed:\n{done.stderr[-2000:]}")
        if (found := side.result(folder)) != side.expected:
            raise WrongResult(f"{side.name} produced {found}, not {side.expected}")
        return Usage(*json.loads(done.stdout))
