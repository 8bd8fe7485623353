"""Which columns of an extractor's target the model fills, and which say where a value came from."""

from collections.abc import Collection
from typing import Any

from amorphic_dagster.spec.column_types import INTEGER_BITS
from amorphic_dagster.spec.dataset import Column, Dataset
from amorphic_dagster.spec.nodes.llm_documents import ExtractorNode

OF_A_ROW = ("source_file", "needs_review", "flags")
OF_A_VALUE = ("page", "found_in_text", "disputed")
SPELLINGS = {
    "date": "YYYY-MM-DD",
    "time": "HH:MM:SS",
    "timetz": "HH:MM:SS+HH:MM",
    "timestamp": "YYYY-MM-DDTHH:MM:SS",
    "timestamptz": "YYYY-MM-DDTHH:MM:SS+HH:MM",
}


def evidence_column(name: str, fields: Collection[str]) -> tuple[str, str] | None:
    """For `total_page`, the field `total` and what is said of it."""
    pairs = ((field, fact) for field in fields for fact in OF_A_VALUE)
    return next((pair for pair in pairs if "_".join(pair).lower() == name.lower()), None)


def is_provenance(name: str, fields: Collection[str]) -> bool:
    return name.lower() in OF_A_ROW or evidence_column(name, fields) is not None


def document_schema(node: ExtractorNode, target: Dataset) -> dict[str, Any] | None:
    """None if the model is to choose the fields. A column's rules are left to the target, which checks every row."""
    if node.output_schema or not target.columns:
        return node.output_schema
    names = [column.name for column in target.columns]
    fields = {column.name: _field(column) for column in target.columns if not is_provenance(column.name, names)}
    return {"type": "object", "properties": fields}


def _field(column: Column) -> dict[str, Any]:
    kind = column.sql_type.kind
    if column.sql_type.is_number:
        json_type = "integer" if kind in INTEGER_BITS else "number"
    else:
        json_type = "boolean" if kind == "boolean" else "string"
    notes = [
        column.description,
        kind in SPELLINGS and f"Written as {SPELLINGS[kind]}.",
        column.allowed_values and f"One of: {', '.join(column.allowed_values)}.",
    ]
    description = " ".join(str(note) for note in notes if note)
    return {"type": json_type} | ({"description": description} if description else {})
