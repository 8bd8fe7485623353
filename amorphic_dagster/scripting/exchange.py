"""The folder through which a run and its script talk.

The run leaves a briefing there. The script appends what it read, wrote and set to a journal, and commits nothing
itself: the run does, once the script has exited with 0.
"""

import json
import threading
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

FOLDER_VARIABLE = "AMORPHIC_JOB_FOLDER"
LIFELINE_VARIABLE = "AMORPHIC_JOB_LIFELINE"
_APPENDING = threading.Lock()


@dataclass(frozen=True)
class Briefing:
    project: str
    storage: str | None
    ledger: str | None
    job: str
    producer: str
    arguments: dict[str, str]
    properties: dict[str, str]
    full_refresh: bool

    def save(self, folder: Path) -> None:
        (folder / "briefing.json").write_text(json.dumps(asdict(self)), encoding="utf-8")

    @staticmethod
    def load(folder: Path) -> "Briefing":
        return Briefing(**json.loads((folder / "briefing.json").read_text(encoding="utf-8")))


@dataclass(frozen=True)
class Read:
    dataset: str
    new_only: bool
    version_ids: list[str]


@dataclass(frozen=True)
class Write:
    dataset: str
    path: str
    name: str | None = None  # a whole file's name; without one, `path` holds rows
    rows: int | None = None


@dataclass
class Journal:
    """All that one execution of a job did."""

    reads: list[Read] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
    properties: dict[str, str] = field(default_factory=dict)
    error: str | None = None

    @staticmethod
    def load(folder: Path) -> "Journal":
        journal = Journal()
        path = folder / "journal.jsonl"
        lines = path.read_text(encoding="utf-8").split("\n") if path.exists() else []
        # What follows the last line end is nothing, or an entry that a kill cut short.
        for kind, entry in map(json.loads, lines[:-1]):
            if kind == "read":
                journal.reads.append(Read(**entry))
            elif kind == "write":
                journal.writes.append(Write(**entry))
            elif kind == "properties":
                journal.properties |= entry
            else:
                journal.error = entry
        return journal


def append(folder: Path, kind: str, entry: Any) -> None:
    with _APPENDING, (folder / "journal.jsonl").open("a", encoding="utf-8") as journal:
        journal.write(json.dumps([kind, entry]) + "\n")
