"""Finds a page's tables and form fields from its lines and a picture of it, whichever engine read the lines."""

from collections.abc import Sequence
from itertools import groupby
from statistics import median
from typing import TYPE_CHECKING

import numpy as np

from amorphic_dagster.services.textract import NOT_SELECTED, SELECTED, Box, Cell, FormField, Line, Table, Word
from amorphic_dagster.services.textract.boxes import centre, height, holds, in_rows, level, split_at_gaps
from amorphic_dagster.services.textract.columns import find_aligned_tables
from amorphic_dagster.services.textract.forms import find_fields
from amorphic_dagster.services.textract.grids import find_grids
from amorphic_dagster.services.textract.ink import find_tick_boxes

if TYPE_CHECKING:
    from PIL.Image import Image

_BOX_SIGNS = "□■☐☑☒▢口✓✔"
_WATERMARK = 5  # text this many times the usual height lies over the page, and is in no cell or field


def find_layout(lines: Sequence[Line], image: "Image") -> tuple[list[FormField], list[Table]]:
    if not lines:
        return [], []
    usual = median(height(word["box"]) for line in lines for word in line["words"])
    shrink = max(int(usual * image.height / 20), 1)
    grey = np.asarray(image.convert("L").reduce(shrink))
    unit, aspect = max(usual * grey.shape[0], 6), image.width / image.height
    runs = [_without_box_signs(line) for line in lines if height(line["box"]) < _WATERMARK * usual]
    words = [word for run in runs for word in run]
    ticks: list[Word] = [
        {"text": SELECTED if marked else NOT_SELECTED, "box": box, "confidence": 1.0}
        for box, marked in find_tick_boxes(grey, unit)
        if not any(_is_letter_of(word, box) for word in words)
    ]
    grids = find_grids(grey, unit, words + ticks)
    ruled = [grid for grid in grids if _is_table(grid, lines)]
    boxes = [cell for grid in grids if grid not in ruled for cell in grid["cells"]]

    def compartment(word: Word) -> tuple[int, int]:
        x = centre(word["box"])[0]
        passed = sum(level(tick["box"], word["box"]) and tick["box"][0] < x for tick in ticks)
        return passed, next((at for at, cell in enumerate(boxes) if holds(cell["box"], word["box"])), -1)

    loose = [
        part
        for run in runs
        for _, together in groupby(run, compartment)
        for part in split_at_gaps(list(together), aspect, 0.9)
        if not any(holds(table["box"], part["box"]) for table in ruled)
    ]
    # Rows of tick boxes stand in columns too, and are a form.
    unticked = [line for line in loose if not any(level(tick["box"], line["box"]) for tick in ticks)]
    aligned = find_aligned_tables(unticked)
    tables = sorted(ruled + aligned, key=lambda table: (table["box"][1], table["box"][0]))
    return find_fields(loose, ticks, tables, boxes, aspect), tables


def _without_box_signs(line: Line) -> list[Word]:
    """OCR reads a tick box as a sign, often as the first of the next word. The word's box shrinks with it."""
    words: list[Word] = []
    for word in line["words"]:
        whole, (left, top, right, bottom) = word["text"], word["box"]
        if text := whole.lstrip(_BOX_SIGNS) if whole[1:].isascii() else whole:
            words.append(
                {**word, "text": text, "box": [right - (right - left) * len(text) / len(whole), top, right, bottom]}
            )
    return words


def _is_letter_of(word: Word, square: Box) -> bool:
    return len(word["text"]) > 1 and holds(word["box"], square)


def _is_table(grid: Table, lines: Sequence[Line]) -> bool:
    """As opposed to a form's boxes, or a frame around panels that have columns of their own."""
    if min(grid["rows"], grid["columns"]) < 2 or sum(bool(cell["text"]) for cell in grid["cells"]) < 3:
        return False
    return not any(_is_panel(cell, lines) for cell in grid["cells"])


def _is_panel(cell: Cell, lines: Sequence[Line]) -> bool:
    if cell["text"].count(" ") < 5:
        return False
    return sum(len(row) > 1 for row in in_rows(line for line in lines if holds(cell["box"], line["box"]))) > 2
