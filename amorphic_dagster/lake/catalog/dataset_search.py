"""Full-text search over the definitions of datasets. The index is built in memory, so it is never out of date."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing

from amorphic_dagster.errors import UsageError, suggest
from amorphic_dagster.lake.catalog.search_syntax import Term, evaluate
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.model import squash
from amorphic_dagster.spec.project import Project
from amorphic_dagster.spec.tenants import Tenants

WEIGHTS = {"name": 10, "keywords": 5, "classifications": 5, "description": 3, "domain": 2, "columns": 1, "type": 1}
# Stems find `invoices` by `invoicing`, and miss `shipping` by `shipp`. Plain words do the reverse.
_TOKENIZERS = {"stems": "porter unicode61 remove_diacritics 2", "words": "unicode61 remove_diacritics 2"}
_CAMEL_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_UNSPACED_LETTER = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]")  # Chinese and Japanese put no space between words


def search_datasets(project: Project, query: str, among: Iterable[Dataset] | None = None) -> list[Dataset]:
    """The best match first."""
    datasets, tenants = list(project.datasets.values() if among is None else among), Tenants(project)
    places = {dataset.key: place for place, dataset in enumerate(datasets)}
    documents = [(place, *map(_spaced, _texts(dataset, tenants))) for place, dataset in enumerate(datasets)]
    scores: dict[int, float] = defaultdict(float)
    with closing(sqlite3.connect(":memory:")) as index:
        fields = ", ".join(WEIGHTS)
        for table, tokenizer in _TOKENIZERS.items():
            index.execute(f"CREATE VIRTUAL TABLE {table} USING fts5({fields}, tokenize='{tokenizer}')")
            index.executemany(f"INSERT INTO {table}(rowid, {fields}) VALUES (?{', ?' * len(WEIGHTS)})", documents)

        def matching(term: Term) -> set[int]:
            if term == Term(None, "*", False):
                return set(range(len(datasets)))
            if not term.key and term.text.lower() in places:
                return {places[term.text.lower()]}
            hits = _hits(index, term)
            for place, score in hits:
                scores[place] += score
            return {place for place, _ in hits}

        found = evaluate(query, range(len(datasets)), matching)
    return [datasets[place] for place in sorted(found, key=lambda place: (scores[place], datasets[place].key))]


def _hits(index: sqlite3.Connection, term: Term) -> list[tuple[int, float]]:
    """Lower scores are better."""
    phrase = '"' + " ".join(re.findall(r"\w+", _spaced(term.text))) + '"'
    within = f"{_field(term.key)} : " if term.key else ""
    asked = {"words": phrase} if term.is_quoted else {"words": f"{phrase} *", "stems": phrase}
    weights = ", ".join(map(str, WEIGHTS.values()))
    return [
        hit
        for table, text in asked.items()
        for hit in index.execute(
            f"SELECT rowid, bm25({table}, {weights}) FROM {table} WHERE {table} MATCH ?", [within + text]
        )
    ]


def _field(key: str) -> str:
    field = Dataset.spellings().get(key) or squash(key)
    for spelling in (field, f"{field}s", field.removeprefix("file_")):
        if spelling in WEIGHTS:
            return spelling
    raise UsageError(f"'{key}' is not a key of dataset search; {suggest(key, WEIGHTS)}")


def _texts(dataset: Dataset, tenants: Tenants) -> list[str]:
    domain = tenants.domain(dataset.domain)
    return [
        f"{_name(dataset.name)} {dataset.id or ''}",
        " ".join(map(_name, dataset.keywords)),
        " ".join(dataset.classifications),
        dataset.description,
        f"{_name(dataset.domain)} {domain.display_name} {domain.description}",
        " ".join(f"{_name(column.name)} {column.description}" for column in dataset.table_columns),
        f"{dataset.file_type} {dataset.connection_type}",
    ]


def _name(name: str) -> str:
    """`OrderLines` is found whole, and by each of its words."""
    return " ".join(dict.fromkeys((name, _CAMEL_HUMP.sub(" ", name))))


def _spaced(text: str) -> str:
    return _UNSPACED_LETTER.sub(r" \g<0> ", text)
