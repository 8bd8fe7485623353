"""Tables that are drawn with lines."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from statistics import fmean

import numpy as np

from amorphic_dagster.services.textract import Box, Cell, Table, Word
from amorphic_dagster.services.textract.boxes import (
    box_of,
    centre,
    confidence_of,
    holds,
    in_reading_order,
    in_rows,
    is_number,
    text_of,
)
from amorphic_dagster.services.textract.ink import Rule, find_rules

_REGULAR = 0.4  # with fewer cells than this share of rows times columns, it is a form's frame around several parts


def find_grids(grey: np.ndarray, unit: float, words: Sequence[Word]) -> list[Table]:
    """Also those of one row or column, which are a form's boxes. `unit` is the height of the text in pixels."""
    across, down = find_rules(grey, unit, 2), find_rules(np.ascontiguousarray(grey.T), unit, 1.05)
    grids = (_Grid(*group, unit, grey.shape, words) for group in _joined(across, down, 0.4 * unit))
    return [table for grid in grids for table in grid.tables()]


def _joined(across: list[Rule], down: list[Rule], slack: float) -> Iterator[tuple[list[Rule], list[Rule]]]:
    """The sets of rules that hang together. One that does not join two others is an underline or part of a letter."""
    if not across or not down:
        return
    (y, left, right), (x, top, bottom) = (
        np.array([(rule.at, rule.start - slack, rule.end + slack) for rule in rules]).T for rules in (across, down)
    )
    meets = (left[:, None] <= x) & (x <= right[:, None]) & (top <= y[:, None]) & (y[:, None] <= bottom)
    meets &= meets.sum(0) >= 2
    meets &= ((meets.sum(1) >= 2) | (right - left > 30 * slack))[:, None]
    meets &= meets.sum(0) >= 2
    while meets.any():
        rows = np.arange(len(across)) == meets.any(1).argmax()
        while ((more := meets[:, columns := meets[rows].any(0)].any(1)) != rows).any():
            rows = more
        meets[rows] = False
        yield [across[at] for at in np.flatnonzero(rows)], [down[at] for at in np.flatnonzero(columns)]


class _Grid:
    def __init__(
        self, across: list[Rule], down: list[Rule], unit: float, shape: tuple[int, ...], words: Sequence[Word]
    ) -> None:
        self.across, self.down, self.unit, self.shape = across, down, unit, shape
        # The ends of the rules stand in for a border that is not drawn.
        self.sides = [min(rule.start for rule in across), max(rule.end for rule in across)]
        ends = [min(rule.start for rule in down), max(rule.end for rule in down)]
        self.ys = self._distinct([rule.at for rule in across] + ends)
        whole = self._box(self.sides[0], ends[0], self.sides[1], ends[1])
        self.words = [word for word in words if holds(whole, word["box"])]

    def tables(self) -> list[Table]:
        if len(self.ys) < 2 or not self.words:
            return []
        if sum(map(self._is_struck_through, self.words)) > len(self.words) / 4:
            return []  # a pattern behind the text
        whole = self._table(self.ys)
        if len(whole["cells"]) >= _REGULAR * whole["rows"] * whole["columns"]:
            return [whole]
        inner = [rule for rule in self.down if self.sides[0] + self.unit < rule.at < self.sides[1] - self.unit]
        cuts = [
            at
            for at, y in enumerate(self.ys)
            if at in (0, len(self.ys) - 1)
            or not any(rule.start + self.unit / 2 < y < rule.end - self.unit / 2 for rule in inner)
        ]
        return [self._table(self.ys[first : last + 1]) for first, last in pairwise(cuts)]

    def _is_struck_through(self, word: Word) -> bool:
        (left, _, right, _), y, margin = word["box"], centre(word["box"])[1] * self.shape[0], self.unit / 3
        left, right = left * self.shape[1] + margin, right * self.shape[1] - margin
        return any(left < rule.at < right and rule.start < y < rule.end for rule in self.down)

    def _table(self, ys: list[float]) -> Table:
        down = [rule for rule in self.down if min(rule.end, ys[-1]) - max(rule.start, ys[0]) > 0.7 * self.unit]
        xs = self._distinct([rule.at for rule in down] + self.sides)
        unruled = [y for top, bottom in pairwise(ys) for y in self._unruled_rows(top, bottom, xs)]
        across = self.across + [Rule(y, xs[0], xs[-1]) for y in unruled]
        ys = sorted(ys + unruled)
        rows, columns = len(ys) - 1, len(xs) - 1
        walls, floors = self._drawn(down, xs, ys).T, self._drawn(across, ys, xs)
        free = np.ones((rows, columns), bool)
        middles = np.array([centre(word["box"]) for word in self.words])
        cells = []
        for row, column in product(range(rows), range(columns)):
            if not free[row, column]:
                continue
            right, below = column + 1, row + 1
            while right < columns and free[row, right] and not walls[row, right]:
                right += 1
            while below < rows and not floors[below, column:right].any() and not walls[below, column + 1 : right].any():
                below += 1
            free[row:below, column:right] = False
            box = self._box(xs[column], ys[row], xs[right], ys[below])
            inside = [self.words[at] for at in np.flatnonzero(((box[:2] <= middles) & (middles < box[2:])).all(1))]
            cells.append(cell_of(in_reading_order(inside), box, row, column, below - row, right - column))
        return {"rows": rows, "columns": columns, "cells": cells, "box": self._box(xs[0], ys[0], xs[-1], ys[-1])}

    def _unruled_rows(self, top: float, bottom: float, xs: list[float]) -> list[float]:
        """Where only the columns are ruled, a stack of numbers shows where the rows begin."""
        band = [word for word in self.words if top <= centre(word["box"])[1] * self.shape[0] < bottom]
        stacks = [
            in_rows(word for word in band if left <= centre(word["box"])[0] * self.shape[1] < right)
            for left, right in pairwise(xs)
        ]
        numbers = [rows for rows in stacks if len(rows) > 1 and all(is_number(text_of(row)) for row in rows)]
        if not numbers or sum(len(rows) > 1 for rows in stacks) < 2:
            return []
        return [row[0]["box"][1] * self.shape[0] for row in max(numbers, key=len)[1:]]

    def _drawn(self, rules: list[Rule], places: list[float], stops: list[float]) -> np.ndarray:
        """For each place, and each stretch between two stops, whether a rule runs there."""
        drawn, edges = np.zeros((len(places), len(stops) - 1)), np.array(stops)
        for rule in rules:
            if (away := np.abs(np.array(places) - rule.at)).min() < self.unit:
                drawn[away.argmin()] += np.diff(edges.clip(rule.start, rule.end))
        return drawn > 0.6 * np.diff(edges)

    def _distinct(self, places: list[float]) -> list[float]:
        groups: list[list[float]] = []
        for place in sorted(places):
            if groups and place - groups[-1][0] < 0.7 * self.unit:
                groups[-1].append(place)
            else:
                groups.append([place])
        return [fmean(group) for group in groups]

    def _box(self, left: float, top: float, right: float, bottom: float) -> Box:
        high, wide = self.shape
        return box_of(left / wide, top / high, right / wide, bottom / high)


def cell_of(words: Sequence[Word], box: Box, row: int, column: int, rows: int = 1, columns: int = 1) -> Cell:
    """`row` and `column` count from 0."""
    return {
        "text": text_of(words),
        "box": box,
        "confidence": confidence_of(words),
        "row": row + 1,
        "column": column + 1,
        "row_span": rows,
        "column_span": columns,
    }
