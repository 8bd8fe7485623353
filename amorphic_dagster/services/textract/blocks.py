"""From Textract's flat list of linked blocks to pages."""

from collections.abc import Iterable, Mapping
from typing import Any

from amorphic_dagster.services.textract import Box, Cell, FormField, Page, Table, Word
from amorphic_dagster.services.textract.boxes import around, box_of

Block = Mapping[str, Any]


def pages_of(blocks: Iterable[Block]) -> list[Page]:
    """Give it the blocks of all the replies, as links cross from one reply to the next."""
    linked = _Linked({block["Id"]: block for block in blocks})
    pages: dict[int, Page] = {}
    for block in linked.by_id.values():
        number = block.get("Page", 1)
        page = pages.setdefault(number, {"number": number, "lines": [], "form_fields": [], "tables": []})
        if block["BlockType"] == "LINE":
            page["lines"].append({**_word(block), "words": [_word(word) for word in linked.related(block)]})
        elif block["BlockType"] == "TABLE":
            page["tables"].append(linked.table(block))
        elif block["BlockType"] == "KEY_VALUE_SET" and "KEY" in block.get("EntityTypes", ()):
            page["form_fields"].append(linked.field(block))
    for page in pages.values():
        page["form_fields"].sort(key=lambda field: (field["box"][1], field["box"][0]))
    return [pages[number] for number in sorted(pages)]


class _Linked:
    def __init__(self, by_id: dict[str, Block]) -> None:
        self.by_id = by_id

    def related(self, block: Block, kind: str = "CHILD") -> list[Block]:
        links = block.get("Relationships") or ()
        return [self.by_id[name] for link in links if link["Type"] == kind for name in link["Ids"]]

    def text(self, *blocks: Block) -> str:
        children = (child for block in blocks for child in self.related(block))
        return " ".join(filter(None, (child.get("Text") or child.get("SelectionStatus") for child in children)))

    def field(self, key: Block) -> FormField:
        values = self.related(key, "VALUE")
        return {
            "key": self.text(key),
            "value": self.text(*values),
            "box": around(map(_box, [key, *values])),
            "confidence": min(map(_confidence, [key, *values])),
        }

    def table(self, table: Block) -> Table:
        merged = [(whole, sorted(self.related(whole), key=_place)) for whole in self.related(table, "MERGED_CELL")]
        taken = {part["Id"] for _, parts in merged for part in parts}
        single = [(cell, [cell]) for cell in self.related(table) if "RowIndex" in cell and cell["Id"] not in taken]
        cells = [self._cell(*pair) for pair in sorted(merged + single, key=lambda pair: _place(pair[0]))]
        return {
            "rows": max((cell["row"] + cell["row_span"] - 1 for cell in cells), default=0),
            "columns": max((cell["column"] + cell["column_span"] - 1 for cell in cells), default=0),
            "cells": cells,
            "box": _box(table),
        }

    def _cell(self, cell: Block, parts: list[Block]) -> Cell:
        return {
            "text": self.text(*parts),
            "box": _box(cell),
            "confidence": _confidence(cell),
            "row": cell["RowIndex"],
            "column": cell["ColumnIndex"],
            "row_span": cell.get("RowSpan", 1),
            "column_span": cell.get("ColumnSpan", 1),
        }


def _place(cell: Block) -> tuple[int, int]:
    return cell["RowIndex"], cell["ColumnIndex"]


def _word(block: Block) -> Word:
    return {"text": block.get("Text", ""), "box": _box(block), "confidence": _confidence(block)}


def _box(block: Block) -> Box:
    box = block["Geometry"]["BoundingBox"]
    return box_of(box["Left"], box["Top"], box["Left"] + box["Width"], box["Top"] + box["Height"])


def _confidence(block: Block) -> float:
    return round(block["Confidence"] / 100, 4)
