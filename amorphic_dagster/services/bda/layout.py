"""A document that the textract service read, as paragraphs and tables in each text format."""

import csv
import html
import io
import re
from collections.abc import Iterator, Sequence
from typing import Any

from amorphic_dagster.services.bda import Extraction
from amorphic_dagster.services.textract import Box, Document, Line, Page, Table, Word
from amorphic_dagster.services.textract.boxes import around, height, holds

Element = dict[str, Any]
_WIDEST_GAP = 0.9  # between the lines of one paragraph, in heights of a line
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&]|^[#+=-]", re.MULTILINE)
_BETWEEN = {"plain_text": "\n\n", "markdown": "\n\n", "html": "\n"}


def laid_out(document: Document) -> Extraction:
    pages = [(page["number"], list(_elements(page))) for page in document["pages"]]
    elements = [element for _, found in pages for element in found]
    lines = [(page["number"], line) for page in document["pages"] for line in page["lines"]]
    return {
        "document": _joined(elements),
        "pages": [{"page": number, "text": _joined(found)} for number, found in pages],
        "elements": elements,
        "lines": [_piece(number, line) for number, line in lines],
        "words": [_piece(number, word) for number, line in lines for word in line["words"]],
    }


def _piece(page: int, word: Word) -> Element:
    return {"page": page, "text": word["text"], "box": word["box"]}


def _joined(elements: Sequence[Element]) -> dict[str, str]:
    return {name: gap.join(element["text"][name] for element in elements) for name, gap in _BETWEEN.items()}


def _elements(page: Page) -> Iterator[Element]:
    """In reading order. A table stands where its first line does."""
    blocks: list[int | list[Line]] = []
    for line in page["lines"]:
        table = next((at for at, table in enumerate(page["tables"]) if holds(table["box"], line["box"])), None)
        if table is not None:
            blocks += [] if table in blocks else [table]
        elif blocks and isinstance(last := blocks[-1], list) and _follows(last[-1]["box"], line["box"]):
            last.append(line)
        else:
            blocks.append([line])
    for block in [*blocks, *(at for at in range(len(page["tables"])) if at not in blocks)]:
        found = _table(page["tables"][block]) if isinstance(block, int) else _paragraph(block)
        yield {"page": page["number"], **found}


def _follows(above: Box, below: Box) -> bool:
    shares_a_column = max(above[0], below[0]) < min(above[2], below[2])
    return shares_a_column and abs(below[1] - above[3]) <= _WIDEST_GAP * min(height(above), height(below))


def _paragraph(lines: list[Line]) -> Element:
    text = "\n".join(line["text"] for line in lines)
    formats = {"plain_text": text, "markdown": _markdown(text), "html": f"<p>{html.escape(text)}</p>"}
    return {"type": "TEXT", "text": formats, "box": around(line["box"] for line in lines)}


def _table(table: Table) -> Element:
    rows = [[""] * table["columns"] for _ in range(table["rows"])]
    confidences: list[list[float | None]] = [[None] * table["columns"] for _ in rows]
    for cell in table["cells"]:
        confidences[cell["row"] - 1][cell["column"] - 1] = cell["confidence"]
        rows[cell["row"] - 1][cell["column"] - 1] = " ".join(cell["text"].split())
    csv.writer(content := io.StringIO(), lineterminator="\n").writerows(rows)
    marked = [[_markdown(text) for text in row] for row in rows]
    tagged = ("".join(f"<td>{html.escape(text)}</td>" for text in row) for row in rows)
    formats = {
        "plain_text": "\n".join(map("\t".join, rows)),
        "markdown": "\n".join(f"| {' | '.join(row)} |" for row in [marked[0], ["---"] * table["columns"], *marked[1:]]),
        "html": f"<table>{''.join(f'<tr>{row}</tr>' for row in tagged)}</table>",
        "csv": content.getvalue(),
    }
    return {"type": "TABLE", "text": formats, "box": table["box"], "cell_confidences": confidences}


def _markdown(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)
