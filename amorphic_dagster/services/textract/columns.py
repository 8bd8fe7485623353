"""Tables without lines, known by text that stands in columns."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

import numpy as np

from amorphic_dagster.services.textract import Line, Table, Word
from amorphic_dagster.services.textract.boxes import around, centre, gap, height, in_rows, is_number, line_of, text_of
from amorphic_dagster.services.textract.grids import cell_of

Row = list[Line]
_STEPS = 2000
_BULLET = re.compile(r"\W|\(?\w{1,2}[.)]")
_LABEL = re.compile(r"[^\W\d] ?:(?!//)")
_CURRENCIES = ("$", "€", "£", "¥")
_MOST_WORDS_OF_A_CELL = 4  # as a median; columns of more are an article's


def find_aligned_tables(lines: Sequence[Line]) -> list[Table]:
    if not lines:
        return []
    usual = median(height(line["box"]) for line in lines)
    rows = [_with_currencies(row) for row in in_rows(line for line in lines if height(line["box"]) < 2.2 * usual)]
    return [table for block in _blocks(rows) for table in _tables(block)]


def _tables(block: list[Row]) -> list[Table]:
    """What stands side by side, with columns and rows of its own, is taken apart first."""
    lines = [line for row in block for line in row]
    for border in _borders(block):
        left = [line for line in lines if centre(line["box"])[0] < border]
        right = [line for line in lines if centre(line["box"])[0] >= border]
        if left and right and _are_apart(block, border, in_rows(left), in_rows(right)):
            return find_aligned_tables(left) + find_aligned_tables(right)
    return [table] if (table := _table(block)) else []


def _are_apart(block: list[Row], border: float, left: list[Row], right: list[Row]) -> bool:
    shared = sum(row[0]["box"][2] < border < row[-1]["box"][0] for row in block)
    if shared < 0.5 * min(len(left), len(right)):
        return True
    ends_in_numbers = sum(len(row) > 1 and is_number(row[-1]["text"]) for row in left) > len(left) / 2
    starts_anew = sum(not is_number(row[0]["text"]) for row in right) > 0.8 * len(right)
    return ends_in_numbers and starts_anew and shared < 0.8 * len(left) and sum(len(row) > 1 for row in right) > 2


def _with_currencies(row: Row) -> Row:
    """Accounts set the sign at the far left of its column, nearer to the amount before than to its own."""
    joined: Row = []
    signs: list[Word] = []
    for at, line in enumerate(row):
        words, signs = signs + line["words"], []
        if words[-1]["text"] in _CURRENCIES and at + 1 < len(row) and is_number(row[at + 1]["text"]):
            has_own = len(words) > 1 and not any(word["text"].startswith(_CURRENCIES) for word in words[:-1])
            if not (has_own and is_number(words[-2]["text"])):
                signs = [words.pop()]
        if words:
            joined.append(line_of(words))
    return joined


def _blocks(rows: list[Row]) -> Iterator[list[Row]]:
    """Runs of close rows that have several parts, with the odd heading or wrapped label among them."""
    block: list[Row] = []
    singles: list[Row] = []
    for row in rows:
        if block:
            last, box = around(line["box"] for line in (singles or block)[-1]), row[0]["box"]
            far = box[1] - last[3] > (1.8 if _is_in_step(row, block) else 0.9) * height(box)
            if far or len(singles) > 2 or _bridges(row, block):
                yield block
                block, singles = [], []
        if len(row) > 1:
            block, singles = [*block, *singles, row], []
        elif block:
            singles.append(row)
    if block:
        yield block


def _is_in_step(row: Row, block: list[Row]) -> bool:
    """Whether each part of the row lies under just one part of the fullest row above."""
    fullest = max(block, key=len)
    under = [[at for at, above in enumerate(fullest) if gap(above["box"], line["box"]) < 0] for line in row]
    return all(len(places) == 1 for places in under) and len({places[0] for places in under}) == len(row)


def _bridges(row: Row, block: list[Row]) -> bool:
    """Whether the row is a paragraph's, running over all of the columns above."""
    return len(row) == 1 and row[0]["box"][0] < block[-1][0]["box"][2] and row[0]["box"][2] > block[-1][-1]["box"][0]


def _borders(rows: list[Row]) -> list[float]:
    """The middles of the gaps between columns, which a few headings may cross."""
    covered = np.zeros(_STEPS + 1, int)
    for line in (line for row in rows for line in row):
        covered[int(line["box"][0] * _STEPS) : int(line["box"][2] * _STEPS) + 1] += 1
    edges = np.flatnonzero(np.diff(covered > len(rows) // 8, prepend=False, append=False)).tolist()
    gaps = zip(edges[1:-1:2], edges[2::2], strict=True)
    borders = [
        (start + median(np.flatnonzero(covered[start:end] == covered[start:end].min()).tolist())) / _STEPS
        for start, end in gaps
    ]
    # Where the ends of headings happen to overlap, there is no column.
    middles = [centre(line["box"])[0] for row in rows for line in row]
    return [left for left, right in pairwise([*borders, 1]) if any(left < middle <= right for middle in middles)]


def _table(rows: list[Row]) -> Table | None:
    full = [row for row in rows if len(row) > 1]
    borders = _borders(full)
    if not borders or len(full) < (2 if len(borders) > 1 else 3):
        return None
    grid: list[list[Row]] = []
    for row in rows:
        placed: list[Row] = [[] for _ in range(len(borders) + 1)]
        for line in row:
            x = centre(line["box"])[0] if len(row) > 1 else line["box"][0]
            placed[sum(x > border for border in borders)].append(line)
        if grid and _continues(grid[-1], placed):
            placed = [above + below for above, below in zip(grid.pop(), placed, strict=True)]
        grid.append(placed)
    if not _is_tabular(grid):
        return None
    box = around(line["box"] for row in rows for line in row)
    xs = [box[0], *borders, box[2]]
    cells = []
    for y, placed in enumerate(grid):
        _, top, _, bottom = around(line["box"] for lines in placed for line in lines)
        for x, (lines, (left, right)) in enumerate(zip(placed, pairwise(xs), strict=True)):
            cells.append(cell_of(lines, [left, top, right, bottom], y, x))
    return {"rows": len(grid), "columns": len(xs) - 1, "cells": cells, "box": box}


def _continues(above: list[Row], below: list[Row]) -> bool:
    """Whether the two are one row, in which a cell's text has wrapped or is set between two lines."""
    upper, lower = (around(line["box"] for lines in row for line in lines) for row in (above, below))
    shared = [lines for over, lines in zip(above, below, strict=True) if over and lines]
    if any(is_number(lines[0]["text"]) for lines in shared):
        return False
    if centre(lower)[1] < upper[3]:
        return True
    is_only_text = sum(map(bool, below)) == 1 or not any(above[1:])
    return is_only_text and len(shared) == 1 and shared[0][0]["text"][0].islower()


def _is_tabular(grid: list[list[Row]]) -> bool:
    """As opposed to an article, a list, or a form's labels and values. Headings within it do not count."""
    full = [row for row in grid if sum(map(bool, row)) > 1]
    columns = [texts for column in zip(*full, strict=True) if (texts := [text_of(cell) for cell in column if cell])]
    if len(full) < 2 or sum(map(len, columns)) < 0.4 * len(full) * len(columns):
        return False
    labels = [sum(bool(_LABEL.search(text)) for text in texts) / len(texts) for texts in columns]
    if max(labels) > 1 / 3:
        return False
    if len(columns) == 2 and (labels[1] or all(_BULLET.fullmatch(text) for text in columns[0])):
        return False
    return min(median(len(text.split()) for text in texts) for texts in columns) <= _MOST_WORDS_OF_A_CELL
