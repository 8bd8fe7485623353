"""The ruled lines and tick boxes in a picture of a page. Lengths are judged in heights of the page's text."""

from dataclasses import dataclass

import numpy as np

from amorphic_dagster.services.textract import Box
from amorphic_dagster.services.textract.boxes import box_of

_CONTRAST = 20
_INK = 200
_MOST_RULES = 1500  # each way; a photograph has any number of short edges


@dataclass
class Rule:
    """In pixels: where it lies, and its extent along its own direction."""

    at: float
    start: float
    end: float


def find_rules(grey: np.ndarray, unit: float, shortest: float) -> list[Rule]:
    """The horizontal ones, and the edges of shading. Transpose the picture for the vertical ones."""
    step = grey[2:].astype(np.int16) - grey[:-2]
    runs = np.concatenate([_runs(step > _CONTRAST, 0.9 * unit), _runs(step < -_CONTRAST, 0.9 * unit)])
    rules: list[Rule] = []
    near: list[Rule] = []
    for row, start, end in runs[np.lexsort((runs[:, 1], runs[:, 0]))].tolist():
        rules += [rule for rule in near if row + 1 - rule.at > 0.35 * unit]
        near = [rule for rule in near if row + 1 - rule.at <= 0.35 * unit]
        met = [rule for rule in near if start - 0.4 * unit <= rule.end and rule.start <= end + 0.4 * unit]
        parts = [*met, Rule(row + 1, start, end)]
        at = sum(part.at * (part.end - part.start) for part in parts) / sum(part.end - part.start for part in parts)
        near = [rule for rule in near if rule not in met]
        near.append(Rule(at, min(part.start for part in parts), max(part.end for part in parts)))
    long = [rule for rule in rules + near if rule.end - rule.start >= shortest * unit]
    return sorted(long, key=lambda rule: rule.start - rule.end)[:_MOST_RULES]


def find_tick_boxes(grey: np.ndarray, unit: float) -> list[tuple[Box, bool]]:
    """Each small square that stands alone, and whether anything is in it."""
    ink, (high, wide) = grey < _INK, grey.shape
    tops = _runs(ink, max(0.5 * unit, 7))
    found: list[tuple[Box, bool]] = []
    taken = np.zeros_like(ink)
    for top, left, right in tops[tops[:, 2] - tops[:, 1] <= 2.2 * unit].tolist():
        side = right - left
        if min(top, left) < 2 or right + 2 > wide or top + 1.3 * side + 3 > high or taken[top, left + side // 2]:
            continue
        reach = ink[top : top + int(1.3 * side), left:right]
        sides = reach[:, :2].any(1) & reach[:, -2:].any(1)
        depth = int(sides.argmin())
        if depth < 0.8 * side or not reach[depth - 2 : depth].any(0).all():
            continue
        bottom = top + depth
        outside = (ink[top - 2, left:right], ink[bottom + 1, left:right], *ink[top:bottom, [left - 2, right + 1]].T)
        if max(edge.mean() for edge in outside) > 0.3:
            continue
        taken[top:bottom, left:right] = True
        rim = max(side // 4, 2)
        marked = bool(reach[rim : depth - rim, rim:-rim].mean() > 0.1)
        found.append((box_of(left / wide, top / high, right / wide, bottom / high), marked))
    return found


def _runs(mask: np.ndarray, shortest: float) -> np.ndarray:
    """Row, start and end of each long enough run of true values."""
    padded = np.pad(mask, ((0, 0), (1, 1))).ravel()
    changes = np.flatnonzero(padded[1:] != padded[:-1])
    starts, ends = changes[::2], changes[1::2]
    long = ends - starts >= shortest
    rows, columns = np.divmod(starts[long], mask.shape[1] + 2)
    return np.column_stack([rows, columns, columns + (ends - starts)[long]])
