"""A bulk task's tables, the datasets that take them, and whether the two are ready for each other."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import yaml

from amorphic_dagster.errors import AmorphicError, TerminalError, UsageError, listed, shown
from amorphic_dagster.sources.jdbc.columns import distinct_names, lake_name
from amorphic_dagster.sources.jdbc.database import Database, Relation
from amorphic_dagster.sources.jdbc.table_load import TableLoad
from amorphic_dagster.spec.datasources.jdbc import BulkTask
from amorphic_dagster.spec.project import Project


@dataclass(frozen=True)
class Pairing:
    """One table and its dataset. It is ready if it has a `load`, and else has a `fault`."""

    table: str
    dataset: str
    load: TableLoad | None = None
    fault: str = ""
    is_unprepared: bool = False


def _matches(table: str, patterns: tuple[str, ...]) -> bool:
    """Only `*` and `?` are special."""
    return any(fnmatchcase(table.lower(), pattern.lower().replace("[", "[[]")) for pattern in patterns)


def dataset_names(database: Database, task: BulkTask) -> dict[str, str]:
    """By table."""
    known = database.tables(task.source_schema)
    tables = [table for table in known if _matches(table, task.tables) and not _matches(table, task.exclude)]
    if not tables:
        where = f"the schema {shown(task.source_schema)}" if task.source_schema else "the default schema"
        raise UsageError(f"`tables` matches no table of {where}, which has {listed(map(shown, known)) or 'none'}")
    names = {table: task.dataset_names.get(table) or lake_name(table).lower() for table in tables}
    first: dict[str, str] = {}
    for table, name in names.items():
        if (other := first.setdefault(name.lower(), table)) != table:
            raise UsageError(
                f"the tables {shown(other)} and {shown(table)} would both be {task.domain}.{name}; "
                "name one in `dataset_names`"
            )
    return names


def pairings(database: Database, task: BulkTask, project: Project) -> list[Pairing]:
    unpaired = {target.key: target for target in task.targets(project)}
    found = []
    for table, name in dataset_names(database, task).items():
        ref = f"{task.domain}.{name}"
        if target := unpaired.pop(ref.lower(), None):
            try:
                found.append(
                    Pairing(table, ref, TableLoad(database, Relation(table, task.source_schema), task, target))
                )
            except AmorphicError as error:
                found.append(Pairing(table, ref, fault=str(error)))
        elif project.find_dataset(ref):
            fault = f"{ref} is not this task's; give it the keyword `{task.keyword}`, or use `dataset_names`"
            found.append(Pairing(table, ref, fault=fault))
        else:
            fault = f"it has no dataset yet; run `amorphic datasource prepare '{task.name}'`"
            found.append(Pairing(table, ref, fault=fault, is_unprepared=True))
    gone = f"the task has no such table now; to keep the dataset as it is, remove its keyword `{task.keyword}`"
    return found + [Pairing(target.name, target.ref, fault=gone) for target in unpaired.values()]


def write_definitions(database: Database, task: BulkTask, project: Project) -> list[tuple[Path, str]]:
    """For the tables that have no dataset. Gives each new file, and how its table is loaded."""
    written = []
    for table, name in dataset_names(database, task).items():
        if project.find_dataset(f"{task.domain}.{name}"):
            continue
        path = project.root / "datasets" / task.domain / f"{name}.yaml"
        if path.exists():
            raise TerminalError(f"{path} exists and does not define {task.domain}.{name}; move it away")
        definition, how = _definition(database, task, Relation(table, task.source_schema), name)
        path.parent.mkdir(parents=True, exist_ok=True)
        text = yaml.safe_dump(definition, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)
        path.write_text(text, encoding="utf-8")
        written.append((path.relative_to(project.root), how))
    return written


def _definition(database: Database, task: BulkTask, relation: Relation, name: str) -> tuple[dict[str, Any], str]:
    columns = database.columns(relation)
    names = dict(zip((c.name for c in columns), distinct_names([c.name for c in columns]), strict=True))
    key = database.primary_key(relation)
    cursor = next((ours for theirs, ours in names.items() if theirs.lower() == str(task.cursor).lower()), None)
    update: dict[str, Any] = {"update": "reload"}
    if task.mode == "full_load":
        how = "reloaded on every run"
    elif not key or not cursor:
        how = f"reloaded on every run, as it has no {f'column {task.cursor}' if key else 'primary key'}"
    else:
        how = f"followed by {task.cursor}"
        update = {"update": "latest_record", "record_keys": [names[k] for k in key], "latest_record_indicator": cursor}
    # Names that differ only in case are told apart by their order, so all of those are listed.
    renamed = {theirs.strip().casefold() for theirs, ours in names.items() if ours != theirs}
    headers = {ours: theirs for theirs, ours in names.items() if theirs.strip().casefold() in renamed}
    definition = {
        "name": name,
        "domain": task.domain,
        "keywords": [task.keyword],
        "connection_type": "jdbc",
        "file_type": "parquet",
        **({"target": task.target_location} if task.target_location else {}),
        **update,
        "columns": [{"name": names[column.name], "type": column.lake_type} for column in columns],
        # A column's name must not be read as a reference to the environment.
        **({"header_names": kept} if (kept := {k: v for k, v in headers.items() if "${" not in v}) else {}),
    }
    return definition, how
