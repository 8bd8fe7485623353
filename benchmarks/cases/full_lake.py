"""An idle tick of each sensor, and finding 10 new files, at 1M files against 1,000."""

import json
from pathlib import Path

from amorphic_dagster.defs import names
from benchmarks.full_ledger import fill
from benchmarks.harness import Ratio, Side
from benchmarks.projects import program

_FINDERS = [names.COMMIT_SENSOR, "on_new_files", names.QUALITY_SENSOR, names.PUBLISH_SENSOR]
_OTHERS = [names.LANDING_SENSOR, names.RETRY_SENSOR, names.RUN_MAIL_SENSOR, "after"]
_PARTS = [
    *(f"{sensor}, idle" for sensor in _FINDERS + _OTHERS),
    *(f"{sensor}, new files" for sensor in _FINDERS),
    *("a per-file node's selection", "new_only rows", "new_only files"),
]
TARGETS = [Ratio(f"full: {part}", f"small: {part}", 2) for part in _PARTS]


def sides(data: Path, scale: float) -> list[Side]:
    def side(name: str, files: int) -> Side:
        fill(data / name, files)
        expected = json.dumps([[], _FINDERS, 10, 10, 10])
        return Side(name, program("ticks", data / name), lambda folder: (folder / "found").read_text(), expected)

    return [side("small", 1000), side("full", max(2, round(1_000_000 * scale)))]
