"""Boxes, and words put together by where they are."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import TypeVar

from amorphic_dagster.services.textract import Box, Line, Word

W = TypeVar("W", bound=Word)


def box_of(left: float, top: float, right: float, bottom: float) -> Box:
    return [round(min(max(float(edge), 0.0), 1.0), 5) for edge in (left, top, right, bottom)]


def around(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return [min(lefts), min(tops), max(rights), max(bottoms)]


def centre(box: Box) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def height(box: Box) -> float:
    return box[3] - box[1]


def area(box: Box) -> float:
    return (box[2] - box[0]) * height(box)


def holds(outer: Box, inner: Box) -> bool:
    """Whether the centre of `inner` is in `outer`."""
    x, y = centre(inner)
    return outer[0] <= x < outer[2] and outer[1] <= y < outer[3]


def level(one: Box, other: Box) -> bool:
    """Whether the two are on one row."""
    return abs(centre(one)[1] - centre(other)[1]) <= 0.5 * min(height(one), height(other))


def text_of(words: Iterable[Word]) -> str:
    return " ".join(word["text"] for word in words)


def confidence_of(words: Sequence[Word]) -> float:
    return round(fmean(word["confidence"] for word in words), 4) if words else 1.0


def line_of(words: list[Word]) -> Line:
    box = around(word["box"] for word in words)
    return {"text": text_of(words), "box": box, "confidence": confidence_of(words), "words": words}


def in_rows(items: Iterable[W]) -> list[list[W]]:
    """From top to bottom, and each row from left to right."""
    rows: list[list[W]] = []
    for item in sorted(items, key=lambda item: centre(item["box"])[1]):
        if rows and level(rows[-1][0]["box"], item["box"]):
            rows[-1].append(item)
        else:
            rows.append([item])
    return [sorted(row, key=lambda item: item["box"][0]) for row in rows]


def in_reading_order(items: Iterable[W]) -> list[W]:
    return [item for row in in_rows(items) for item in (row[::-1] if is_right_to_left(text_of(row)) else row)]


def is_right_to_left(text: str) -> bool:
    return sum(1 if "\u0590" <= letter <= "\u08ff" else -1 for letter in text if letter.isalpha()) > 0


def split_at_gaps(words: Sequence[Word], aspect: float, widest: float = 1.5) -> list[Line]:
    """`aspect` is the page's width over its height, and `widest` the gap that a line may hold, in heights of text."""
    runs: list[list[Word]] = []
    for word in words:
        if runs and gap(before := runs[-1][-1]["box"], word["box"]) * aspect <= widest * height(before):
            runs[-1].append(word)
        else:
            runs.append([word])
    return [line_of(run) for run in runs]


def gap(one: Box, other: Box) -> float:
    """Across the page. Negative where they overlap."""
    return max(one[0], other[0]) - min(one[2], other[2])


def is_number(text: str) -> bool:
    """Or an amount, a date or the like: digits, and no letters."""
    return any(map(str.isdigit, text)) and not any(map(str.isalpha, text))
