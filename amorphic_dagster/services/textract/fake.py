"""A stand-in for tests, which needs no engine and no account."""

from collections.abc import Sequence

from amorphic_dagster.services.calls import ServiceCall
from amorphic_dagster.services.textract import Cell, Document, FormField, Line, Page, Table, Word
from amorphic_dagster.services.textract.boxes import around, box_of, line_of
from amorphic_dagster.services.textract.files import count_pages


class FakeTextract:
    """Says that every page of a readable file holds these lines, fields and tables. `calls` lists what it was asked."""

    engine = "fake"

    def __init__(
        self,
        lines: Sequence[str] = ("Fake text",),
        fields: dict[str, str] | None = None,
        tables: Sequence[Sequence[Sequence[str]]] = (),
    ) -> None:
        self._lines, self._fields, self._tables = lines, fields or {}, tables
        self.calls: list[tuple[str, ...]] = []

    def analyze(self, call: ServiceCall, features: Sequence[str], language: str = "en") -> Document:
        self.calls.append(tuple(features))
        fields = self._fields if "Forms" in features else {}
        tables = self._tables if "Tables" in features else ()
        texts = [
            *self._lines,
            *(f"{key} {value}" for key, value in self._fields.items()),
            *(text for table in self._tables for row in table for text in row),
        ]
        pages = [fake_page(texts, number) for number in range(1, count_pages(call.path) + 1)]
        for page in pages:
            page["form_fields"] = [
                FormField(key=key, value=value, box=box_of(0, 0, 1, 1), confidence=1.0) for key, value in fields.items()
            ]
            page["tables"] = [_table(rows) for rows in tables]
        return {"pages": pages}


def fake_page(lines: Sequence[str], number: int = 1) -> Page:
    """A page of those lines, for a stand-in of your own."""
    placed = [_line(text.split(), at, len(lines)) for at, text in enumerate(lines) if text.strip()]
    return {"number": number, "lines": placed, "form_fields": [], "tables": []}


def _line(words: list[str], row: int, rows: int) -> Line:
    return line_of([_word(text, row, rows, column, len(words)) for column, text in enumerate(words)])


def _word(text: str, row: int, rows: int, column: int, columns: int) -> Word:
    box = box_of(column / columns, row / rows, (column + 1) / columns, (row + 1) / rows)
    return {"text": text, "box": box, "confidence": 1.0}


def _table(rows: Sequence[Sequence[str]]) -> Table:
    columns = max(map(len, rows))
    cells: list[Cell] = [
        {**_word(text, y, len(rows), x, columns), "row": y + 1, "column": x + 1, "row_span": 1, "column_span": 1}
        for y, row in enumerate(rows)
        for x, text in enumerate(row)
    ]
    return {"rows": len(rows), "columns": columns, "cells": cells, "box": around(cell["box"] for cell in cells)}
