"""Reads a picture in overlapping strips when it holds more than one reply can."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from amorphic_dagster.errors import BadFile
from amorphic_dagster.services.rekognition import Detection
from amorphic_dagster.services.textract.boxes import box_of, centre, height, holds

if TYPE_CHECKING:
    from PIL.Image import Image

LEAST_SIDE = 80  # Rekognition's limit, in pixels
MOST_HALVINGS = 6
Rows = tuple[int, int]
# Given a strip and its rows in the picture: what it shows, and whether that reply was full.
Ask = Callable[["Image", Rows], tuple[list[Detection], bool]]


def in_strips(image: "Image", ask: Ask, seen: list[Detection]) -> list[Detection]:
    """`seen` is the full reply for the whole picture, which says how far strips must overlap to cut nothing."""

    def halve(top: int, bottom: int, seen: list[Detection], depth: int) -> list[Detection]:
        if depth == MOST_HALVINGS or bottom - top < 2:
            raise BadFile("it shows more than Rekognition reports, even in strips; for a document, use a textract node")
        tallest = max((height(item["box"]) for item in seen if item["box"]), default=0) * image.height
        margin, middle = round(max(tallest, (bottom - top) / 10)), (top + bottom) // 2
        return read(top, middle, margin, depth) + read(middle, bottom, margin, depth)

    def read(top: int, bottom: int, margin: int, depth: int) -> list[Detection]:
        first = max(min(top - margin, image.height - LEAST_SIDE), 0)
        last = min(max(bottom + margin, first + LEAST_SIDE), image.height)
        found, is_full = ask(image.crop((0, first, image.width, last)), (first, last))
        placed = [_placed(item, first / image.height, (last - first) / image.height) for item in found]
        if is_full:
            return halve(top, bottom, placed, depth + 1)
        near = ((item, centre(item["box"])[1] * image.height) for item in placed if item["box"])
        # Two strips may place one thing on either side of their border, so both keep it and `_distinct` chooses.
        return [item for item, row in near if top - margin / 4 <= row <= bottom + margin / 4]

    return _distinct(halve(0, image.height, seen, 0))


def _placed(item: Detection, start: float, share: float) -> Detection:
    left, top, right, bottom = item["box"] or (0, 0, 1, 1)
    return {**item, "box": box_of(left, start + top * share, right, start + bottom * share)}


def _distinct(found: list[Detection]) -> list[Detection]:
    kept: list[Detection] = []
    for item in found:
        box = item["box"] or []
        if not any(holds(other["box"], box) and holds(box, other["box"]) for other in kept if other["box"]):
            kept.append(item)
    return kept
