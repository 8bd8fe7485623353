"""What the extractor writes: a JSON file for each model, or rows."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from amorphic_dagster.formats.findings import Found
from amorphic_dagster.nodes.field_merging import Evidence, Extraction, Place, as_text, place_name
from amorphic_dagster.nodes.file_tasks import Output, text_output
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.extracted_columns import evidence_column


@dataclass(frozen=True)
class Row:
    values: dict[str, Any]
    evidence: dict[Place, Evidence]  # by the place within the row

    def flags(self) -> list[str]:
        return [f"{place_name(place)}: {doubt}" for place, seen in self.evidence.items() for doubt in seen.doubts()]


def rows_of(extraction: Extraction, rows_from: str | None) -> list[Row]:
    """A list without items leaves one row, so that the document's own fields are not lost."""
    shared = {name: value for name, value in extraction.values.items() if name != rows_from}
    items = extraction.values.get(rows_from or "") or [{}]
    of_all: dict[Place, Evidence] = {}
    of_item: dict[int, dict[Place, Evidence]] = defaultdict(dict)
    for place, seen in extraction.evidence.items():
        if place[0] == rows_from and len(place) > 2 and isinstance(at := place[1], int) and at < len(items):
            of_item[at][place[2:]] = seen
        else:
            of_all[place] = seen  # also an item that only the other model found, which puts every row in doubt
    return [Row(shared | item, of_all | of_item[at]) for at, item in enumerate(items)]


def table_output(
    extraction: Extraction, source_file: str, fields: list[str], rows_from: str | None, target: Dataset
) -> Output:
    """Every cell is text, which the target then checks against its column."""
    rows, by_lower_case = rows_of(extraction, rows_from), {name.lower(): name for name in fields}

    def cells(column: str) -> list[Any]:
        if name := by_lower_case.get(column.lower()):
            return [row.values.get(name) for row in rows]
        if about := evidence_column(column, fields):
            return [getattr(row.evidence.get(about[:1]), about[1], None) for row in rows]
        return [
            {"source_file": source_file, "needs_review": bool(flags), "flags": "; ".join(flags) or None}[column.lower()]
            for flags in map(Row.flags, rows)
        ]

    columns = {column.name: pa.array(map(as_text, cells(column.name)), pa.string()) for column in target.columns}
    return Output(pa.table(columns), [*_findings(extraction)])


def json_file(extraction: Extraction, source_file: str, pages: int, has_schema: bool, rows_from: str | None) -> Output:
    values = extraction.values
    content = {
        "source_file": source_file,
        "model": extraction.model,
        "pages": pages,
        **({"fields": values} if has_schema else {"fields": values.get("fields") or {}}),
        **({} if has_schema else {"line_items": values.get("line_items") or []}),
        **({"rows": [row.values for row in rows_of(extraction, rows_from)]} if rows_from else {}),
        "needs_review": any(flagged(extraction)),
        "evidence": [
            {"field": place_name(place), "value": seen.value, "page": seen.page, **_details(seen)}
            for place, seen in extraction.evidence.items()
        ],
    }
    return text_output(json.dumps(content, indent=2, ensure_ascii=False, default=str) + "\n", [*_findings(extraction)])


def flagged(extraction: Extraction) -> Iterator[Place]:
    return (place for place, seen in extraction.evidence.items() if any(seen.doubts()))


def _details(seen: Evidence) -> dict[str, Any]:
    others = {"other_pages": seen.other_pages, "other_model": seen.other_model}
    return {"found_in_text": seen.found_in_text, "disputed": seen.disputed} | {k: v for k, v in others.items() if v}


def _findings(extraction: Extraction) -> Iterator[Found]:
    for place, seen in extraction.evidence.items():
        details = json.loads(json.dumps({"model": extraction.model, **_details(seen)}, default=str))
        yield Found("form_fields", "Fields", place_name(place), as_text(seen.value), page=seen.page, details=details)
