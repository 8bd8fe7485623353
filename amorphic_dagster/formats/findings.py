"""What an AI node found in a file, as rows that can be queried beside its outputs."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pyarrow as pa

from amorphic_dagster.spec.side_tables import FindingKind


@dataclass(frozen=True)
class Found:
    # Two are in no table. Spans give the page or time of a range of a text, and instances what a study was made of.
    kind: FindingKind | Literal["spans", "instances"]
    feature: str  # the node's feature that found it
    label: str | None = None  # a form field's key, an entity's type, a label, a speaker
    text: str | None = None
    confidence: float | None = None  # from 0 to 1; None where the engine gives none
    page: int | None = None  # from 1
    start_seconds: float | None = None
    end_seconds: float | None = None
    begin_offset: int | None = None  # in characters
    end_offset: int | None = None
    table_number: int | None = None  # these three count from 1
    row_number: int | None = None
    column_number: int | None = None
    details: Mapping[str, Any] | None = None


SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("kind", "source_file", "feature", "label", "text", "details")),
        *((name, pa.float64()) for name in ("confidence", "start_seconds", "end_seconds")),
        *(
            (name, pa.int64())
            for name in ("page", "begin_offset", "end_offset", "table_number", "row_number", "column_number")
        ),
    ]
)

# The columns that each kind's table shows between `source_file` and `confidence`.
COLUMNS: dict[FindingKind, str] = {
    "table_cells": "page, table_number, row_number, column_number, text",
    "form_fields": 'page, label AS "key", text AS "value"',
    "entities": 'feature, page, start_seconds, end_seconds, label AS "type", text, begin_offset, end_offset',
    "labels": "feature, page, start_seconds, end_seconds, label, text",
    "turns": "feature, start_seconds, end_seconds, label AS speaker, text",
}


def findings_table(findings: Sequence[Found], source_file: str) -> pa.Table:
    rows = [
        vars(found) | {"source_file": source_file, "details": json.dumps(found.details) if found.details else None}
        for found in findings
    ]
    return pa.Table.from_pylist(rows, SCHEMA)
