"""Keeps the values of classified and restricted columns out of what anyone may read: Dagster, logs and mail."""

import re
from collections.abc import Iterable, Iterator

from amorphic_dagster.lake.catalog.lineage import classified_origins, holds_classified_values
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.nodes.base import Flow
from amorphic_dagster.spec.project import Project

HIDDEN = "(hidden)"
_RECOGNIZED_BY = 40  # characters
# As `errors.shown` writes a value. An apostrophe inside a word opens none.
_QUOTED = re.compile(r"""(?<!\w)b?('(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")""")


def sensitive_columns(project: Project, dataset: Dataset) -> frozenset[str] | None:
    """In lower case. None means all: nothing tells which columns a job has put a classified value in."""
    origins = classified_origins(project, dataset)
    if dataset.classifications or any(origin.key != dataset.key for origin in origins):
        return None
    return dataset.restricted_columns | {column.name.lower() for column in dataset.columns if column.classifications}


def sensitive_stored_columns(lake: Lake, dataset: Dataset) -> frozenset[str] | None:
    """As `sensitive_columns`, also for rows that a job or view made before it stopped reading classified data."""
    columns = sensitive_columns(lake.project, dataset)
    return None if columns is None or holds_classified_values(lake, dataset) else columns


def sensitive_partition_keys(project: Project, dataset: Dataset) -> set[str]:
    keys = {key.name.lower() for key in dataset.partition_keys}
    columns = sensitive_columns(project, dataset) if keys else None
    return keys if columns is None else keys & columns


def handles_sensitive_data(project: Project, flow: Flow) -> bool:
    return any(classified_origins(project, dataset) for dataset in (*flow.reads, *flow.writes))


def without_values(project: Project, dataset: Dataset, fault: object) -> str:
    """A rejection with its rows, columns and reasons. Every value goes, as in a bad file one may be in any column."""
    message = str(fault)
    if not classified_origins(project, dataset):
        return message
    for words in _libraries_words(fault):
        message = _without(message, words)
    harmless = {".", ",", *(column.name.lower() for column in dataset.table_columns)}

    def hide(found: re.Match[str]) -> str:
        return found[0] if found[1][1:-1].lower() in harmless else HIDDEN

    return _QUOTED.sub(hide, message)


def _libraries_words(fault: object) -> Iterator[str]:
    """The errors of other libraries behind this one. Unlike ours, they need not quote the values that they show."""
    while isinstance(fault, BaseException) and (fault := fault.__cause__ or fault.__context__):
        if not type(fault).__module__.startswith("amorphic_dagster."):
            yield str(fault).strip()


def _without(message: str, words: str) -> str:
    """A message may have only the beginning of them."""
    opening = words.partition("\n")[0][:_RECOGNIZED_BY]
    if not opening or (start := message.find(opening)) < 0:
        return message
    end = next(end for end in range(len(message), start, -1) if words.startswith(message[start:end]))
    return message[:start] + HIDDEN + message[end:]


def without_partition_values(project: Project, text: str) -> str:
    """For text that names files, as `country=DE/a.csv`."""
    if "=" not in text:
        return text
    named = (
        d for d in project.datasets.values() if any(f"{k.name.lower()}=" in text.lower() for k in d.partition_keys)
    )
    return without_folders(text, {key for dataset in named for key in sensitive_partition_keys(project, dataset)})


def without_folders(text: str, keys: Iterable[str]) -> str:
    """A value may hold a slash, so all is hidden up to the last one before the next such key or the line's end."""
    if not (names := "|".join(sorted(keys))):
        return text
    return re.sub(rf"\b({names})=(?:(?!\b(?:{names})=).)*/", rf"\1={HIDDEN}/", text, flags=re.I)
