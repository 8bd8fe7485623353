"""`job_context()`: a script's view of its job."""

import os
import uuid
from collections import UserDict
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from amorphic_dagster.errors import UsageError
from amorphic_dagster.scripting import exchange
from amorphic_dagster.scripting.exchange import Briefing, Read, Write

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from amorphic_dagster.lake.lake import Lake
    from amorphic_dagster.spec.dataset import Dataset


@dataclass(frozen=True)
class JobFile:
    name: str
    size: int
    partition: dict[str, str]
    _lake: "Lake" = field(repr=False)
    _location: str = field(repr=False)

    def read_bytes(self) -> bytes:
        return self._lake.storage.read(self._location)

    def read_text(self, encoding: str = "utf-8-sig") -> str:
        return self.read_bytes().decode(encoding)


class _Properties(UserDict[str, str]):
    def __init__(self, folder: Path, values: dict[str, str]) -> None:
        self._folder = folder
        self.data = values

    def __setitem__(self, name: str, value: object) -> None:
        self.data[str(name)] = str(value)
        exchange.append(self._folder, "properties", {str(name): str(value)})


class JobContext:
    """Writes, properties and progress commit together when the script exits with 0, or not at all."""

    # The lake's libraries are imported on first use, so that a script which only sets properties starts fast.

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._briefing = Briefing.load(folder)
        self._new_files: dict[str, set[str]] = {}
        self.name = self._briefing.job
        self.arguments = self._briefing.arguments
        self.properties = _Properties(folder, self._briefing.properties)

    def read(self, dataset: str, new_only: bool = False) -> "pd.DataFrame":
        """The dataset's rows. With `new_only`, those of the files that this job has not finished."""
        from amorphic_dagster.formats.frames import to_frame
        from amorphic_dagster.lake.query import read_table

        source = self._declared(dataset, "reads")
        if not source.columns:
            raise UsageError(f"{source.ref} has no `columns`, so it holds files and no rows; use `job.files`")
        only = self._only(source, new_only)
        rows, table = read_table(self._lake, source, only)
        self._note(Read(source.key, only is not None, [version.id for version in table.versions]))
        return to_frame(rows)

    def files(self, dataset: str, new_only: bool = False) -> list[JobFile]:
        """The dataset's original files, in the order of their upload."""
        source = self._declared(dataset, "reads")
        only = self._only(source, new_only)
        versions = [version for version in self._lake.live(source) if only is None or version.id in only]
        self._note(Read(source.key, only is not None, [version.id for version in versions]))
        return [JobFile(v.name, v.size, v.partition_values, self._lake, v.location) for v in versions]

    def write(self, dataset: str, rows: "pd.DataFrame | pa.Table") -> None:
        """Columns are matched by name, and every cell is checked as an uploaded one is."""
        import pandas as pd
        import pyarrow as pa

        from amorphic_dagster.formats.frames import from_frame
        from amorphic_dagster.formats.typed_rows import save_rows

        target = self._declared(dataset, "writes")
        if not isinstance(rows, pd.DataFrame | pa.Table):
            raise UsageError(f"`job.write` takes a pandas DataFrame or an Arrow table, not {type(rows).__name__}")
        table = from_frame(rows) if isinstance(rows, pd.DataFrame) else rows
        path = self._folder / uuid.uuid4().hex
        self._note(Write(target.key, str(path), rows=save_rows(table.to_reader(), path)))

    def write_file(self, dataset: str, name: str, data: bytes | str) -> None:
        """One whole file. Text is written in the dataset's encoding."""
        from amorphic_dagster.lake.file_names import checked_name

        target = self._declared(dataset, "writes")
        path = self._folder / uuid.uuid4().hex
        path.write_bytes(data.encode(target.encoding) if isinstance(data, str) else data)
        self._note(Write(target.key, str(path), name=checked_name(name)))

    @cached_property
    def _lake(self) -> "Lake":
        from amorphic_dagster.lake.lake import Lake
        from amorphic_dagster.spec.loader import load_project

        briefing = self._briefing
        return Lake(load_project(Path(briefing.project)), briefing.storage, briefing.ledger)

    def _declared(self, reference: str, key: str) -> "Dataset":
        project = self._lake.project
        dataset = project.dataset(reference)
        if dataset not in map(project.dataset, getattr(project.jobs[self.name], key)):
            raise UsageError(f"add {dataset.ref} to `{key}` in the definition of the job '{self.name}'")
        return dataset

    def _only(self, source: "Dataset", new_only: bool) -> set[str] | None:
        """The versions to read, or None for all. What is new is settled once, so that two reads agree."""
        from amorphic_dagster.scripting.increments import new_versions

        if not new_only or source.update == "reload":
            return None
        if source.key not in self._new_files:
            self._new_files[source.key] = new_versions(self._lake, self._briefing, source)
        return self._new_files[source.key]

    def _note(self, entry: Any) -> None:
        exchange.append(self._folder, "read" if isinstance(entry, Read) else "write", asdict(entry))


@cache
def job_context() -> JobContext:
    if exchange.FOLDER_VARIABLE not in os.environ:
        raise UsageError("job_context() works in a script that a job runs; start it with `amorphic run JOB`")
    return JobContext(Path(os.environ[exchange.FOLDER_VARIABLE]))
