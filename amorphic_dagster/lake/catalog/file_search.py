"""Finding files by name, tag and dataset, and by what AI services found in them."""

import fnmatch
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

from amorphic_dagster.errors import UsageError, suggest
from amorphic_dagster.lake.access.session import Session
from amorphic_dagster.lake.catalog.analysed import Contents, analysis_outputs
from amorphic_dagster.lake.catalog.file_details import current_files, file_summary
from amorphic_dagster.lake.catalog.search_syntax import Term, evaluate, keys_in
from amorphic_dagster.lake.catalog.tags import tags_by_file
from amorphic_dagster.lake.ledger.files import Version
from amorphic_dagster.spec.analysis import result_keys
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.model import squash

KEYS = ("DatasetId", "FileName", "Tags", "Content", "Entities", "Labels")


def is_file_query(query: str) -> bool:
    return bool(set(map(squash, keys_in(query))) & set(map(squash, KEYS)))


def search_files(session: Session, query: str, datasets: Iterable[Dataset]) -> list[dict[str, Any]]:
    lake, found = session.lake, []
    for dataset in datasets:
        with lake.ledger.read() as connection:
            versions, tags = current_files(session, connection, dataset), tags_by_file(connection, dataset)
            contents = Contents(lake, dataset, analysis_outputs(connection, dataset))
        found += _search_one(session, query, dataset, versions, tags, contents)
    return found


def searched_by_default(session: Session, query: str) -> list[Dataset]:
    """An analysed file is found itself, so its results are not, unless the query asks for datasets."""
    results = {key for dataset in session.project.datasets.values() for key in result_keys(dataset)}
    names_datasets = "datasetid" in map(squash, keys_in(query))
    return [dataset for dataset in session.datasets() if names_datasets or dataset.key not in results]


def _search_one(
    session: Session,
    query: str,
    dataset: Dataset,
    versions: list[Version],
    tags: dict[str, list[str]],
    contents: Contents,
) -> list[dict[str, Any]]:
    ids = evaluate(query, [v.id for v in versions], lambda term: _matching(term, versions, tags, dataset, contents))
    return [file_summary(session, dataset, v, tags.get(v.file_id, [])) for v in versions if v.id in ids]


def _matching(
    term: Term, versions: list[Version], tags: dict[str, list[str]], dataset: Dataset, contents: Contents
) -> set[str]:
    values: dict[str, Callable[[Version], Iterable[str]]] = {
        "datasetid": lambda _: (dataset.ref, dataset.key, dataset.id or dataset.ref),
        "filename": lambda version: (version.name, version.label, version.name.rpartition("/")[2]),
        "tags": lambda version: tags.get(version.file_id, ()),
        "content": contents.texts,
        "entities": contents.entities,
        "labels": contents.labels,
    }
    if term.key and squash(term.key) not in values:
        raise UsageError(f"'{term.key}' is not a key of file search; {suggest(term.key, KEYS)}")
    keys = [squash(term.key)] if term.key else ["filename", "tags", "content"]
    chosen = [(values[key], _content_test(term) if key == "content" else _test(term)) for key in keys]
    return {v.id for v in versions if any(fits(_composed(value)) for of, fits in chosen for value in of(v))}


def _content_test(term: Term) -> Callable[[str], object]:
    """Anywhere in the text, in any case, and however its lines break."""
    wanted = " ".join(_composed(term.text).casefold().split())
    fits = (lambda text: wanted in text) if term.is_quoted else _test(Term(None, f"*{wanted}*", False))
    return lambda text: fits(" ".join(text.casefold().split()))


def _test(term: Term) -> Callable[[str], object]:
    """A quoted value is matched exactly. Any other ignores case and may hold * and ?."""
    text = _composed(term.text)
    if term.is_quoted:
        return text.__eq__
    pattern = text if term.key or {"*", "?"} & set(text) else f"*{text}*"
    return re.compile(fnmatch.translate(pattern.replace("[", "[[]")), re.I).match


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
