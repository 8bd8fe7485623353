"""Finding files by name, tag and dataset."""

import fnmatch
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

from amorphic_dagster.errors import UsageError, suggest
from amorphic_dagster.lake.catalog.file_details import current_files, file_summary
from amorphic_dagster.lake.catalog.search_syntax import Term, evaluate, keys_in
from amorphic_dagster.lake.catalog.tags import tags_by_file
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger.files import Version
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.model import squash

KEYS = ("DatasetId", "FileName", "Tags")


def is_file_query(query: str) -> bool:
    return bool(set(map(squash, keys_in(query))) & set(map(squash, KEYS)))


def search_files(lake: Lake, query: str, datasets: Iterable[Dataset]) -> list[dict[str, Any]]:
    found = []
    with lake.ledger.read() as connection:
        for dataset in datasets:
            found += _search_one(
                lake, query, dataset, current_files(connection, dataset), tags_by_file(connection, dataset)
            )
    return found


def _search_one(
    lake: Lake, query: str, dataset: Dataset, versions: list[Version], tags: dict[str, list[str]]
) -> list[dict[str, Any]]:
    ids = evaluate(query, [v.id for v in versions], lambda term: _matching(term, versions, tags, dataset))
    return [file_summary(lake, dataset, v, tags.get(v.file_id, [])) for v in versions if v.id in ids]


def _matching(term: Term, versions: list[Version], tags: dict[str, list[str]], dataset: Dataset) -> set[str]:
    values: dict[str, Callable[[Version], Iterable[str]]] = {
        "datasetid": lambda _: (dataset.ref, dataset.key, dataset.id or dataset.ref),
        "filename": lambda version: (version.name, version.label, version.name.rpartition("/")[2]),
        "tags": lambda version: tags.get(version.file_id, ()),
    }
    if term.key and squash(term.key) not in values:
        raise UsageError(f"'{term.key}' is not a key of file search; {suggest(term.key, KEYS)}")
    chosen = [values[key] for key in ([squash(term.key)] if term.key else ["filename", "tags"])]
    fits = _test(term)
    return {v.id for v in versions if any(fits(_composed(value)) for of in chosen for value in of(v))}


def _test(term: Term) -> Callable[[str], object]:
    """A quoted value is matched exactly. Any other ignores case and may hold * and ?."""
    text = _composed(term.text)
    if term.is_quoted:
        return text.__eq__
    pattern = text if term.key or {"*", "?"} & set(text) else f"*{text}*"
    return re.compile(fnmatch.translate(pattern.replace("[", "[[]")), re.I).match


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
