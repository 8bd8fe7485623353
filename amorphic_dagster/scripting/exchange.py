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
BRIEFING_FILE = "briefing.json"
JOURNAL_FILE = "journal.jsonl"
LIBRARIES = "libraries"  # a folder of modules for the script's path
_APPENDING = threading.Lock()


@dataclass(frozen=True)
class Declared:
    """A dataset that the job may use."""

    key: str
    id: str | None
    columns: dict[str, str]  # from name to type
    has_rows: bool
    encoding: str
    delimiter: str | None
    allows: list[str]  # "reads", "writes" or both


@dataclass(frozen=True)
class SparkSetup:
    master: str | None = None  # None where the platform has set Spark up
    conf: dict[str, str] = field(default_factory=dict)
    folder: str | None = None  # seen by the driver and all executors. Without one, rows pass through the driver


@dataclass(frozen=True)
class Briefing:
    job: str
    script: str
    workflow: str
    run_id: str
    producer: str
    datasets: list[Declared]
    arguments: dict[str, str]
    parameters: dict[str, str]
    properties: dict[str, str]
    full_refresh: bool
    references: list[str] = field(default_factory=list)  # the properties whose definitions hold a `${...}`
    spark: SparkSetup | None = None
    # The lake, for a script that can reach it.
    project: str | None = None
    storage: str | None = None
    ledger: str | None = None

    def as_json(self) -> str:
        return json.dumps(asdict(self))

    def save(self, folder: Path) -> None:
        (folder / BRIEFING_FILE).write_text(self.as_json(), encoding="utf-8")

    @staticmethod
    def load(folder: Path) -> "Briefing":
        values = json.loads((folder / BRIEFING_FILE).read_text(encoding="utf-8"))
        values["datasets"] = [Declared(**dataset) for dataset in values["datasets"]]
        values["spark"] = values["spark"] and SparkSetup(**values["spark"])
        return Briefing(**values)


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
    hold: bool = False  # on the last write to a reload dataset: leave the reload pending


@dataclass
class Journal:
    """All that one execution of a job did."""

    reads: list[Read] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
    properties: dict[str, str] = field(default_factory=dict)
    error: str | None = None
    refusals: list[list[str]] = field(default_factory=list)  # each a dataset, and "reads" or "writes"

    @staticmethod
    def load(folder: Path) -> "Journal":
        journal = Journal()
        path = folder / JOURNAL_FILE
        lines = path.read_text(encoding="utf-8").split("\n") if path.exists() else []
        # What follows the last line end is nothing, or an entry that a kill cut short.
        for kind, entry in map(json.loads, lines[:-1]):
            if kind == "read":
                journal.reads.append(Read(**entry))
            elif kind == "write":
                journal.writes.append(Write(**entry))
            elif kind == "properties":
                journal.properties |= entry
            elif kind == "refusal":
                journal.refusals.append(entry)
            else:
                journal.error = entry
        return journal


def append(folder: Path, kind: str, entry: Any) -> None:
    with _APPENDING, (folder / JOURNAL_FILE).open("a", encoding="utf-8") as journal:
        journal.write(json.dumps([kind, entry]) + "\n")
