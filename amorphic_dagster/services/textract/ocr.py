"""Reads the text in a picture, with RapidOCR. Its models come with the `ocr` extra."""

import math
from dataclasses import dataclass
from importlib.util import find_spec
from statistics import median
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from amorphic_dagster.errors import BadFile
from amorphic_dagster.services.engines import Engine, extra
from amorphic_dagster.services.textract import Line, Word
from amorphic_dagster.services.textract.boxes import box_of, in_reading_order, line_of

if TYPE_CHECKING:
    from PIL.Image import Image

OCR_ENGINE = "rapidocr"
_LEAST_CONFIDENCE = 0.5
_SURE = 0.85  # a page that is read worse than this may be the wrong way up
_LEGIBLE = 0.7
_LONGEST_SIDE = 2400
_MOST_OBLONG = 8  # the detector enlarges the short side, so a thin strip would take gigabytes


def _load() -> Any:
    with extra("ocr"):
        import onnxruntime  # noqa: F401
        from rapidocr import RapidOCR
    settings = {"log_level": "error", "max_side_len": _LONGEST_SIDE, "text_score": 0.0, "return_word_box": True}
    # By default every line is padded to 320 pixels and to the longest of its batch, which is slow for short cells.
    unpadded = {"Rec.rec_batch_num": 1, "Rec.rec_img_shape": [3, 48, 96]}
    return RapidOCR(params={f"Global.{key}": value for key, value in settings.items()} | unpadded)


_ENGINE = Engine(_load)


@dataclass(frozen=True)
class _Strip:
    """A line as the engine found it. Corners are in pixels, clockwise from the top left."""

    corners: np.ndarray
    confidence: float
    words: list[tuple[str, np.ndarray]]

    @property
    def along(self) -> np.ndarray:
        return self.corners[1] - self.corners[0]

    @property
    def is_long(self) -> bool:
        sides = np.hypot(*self.along), np.hypot(*(self.corners[3] - self.corners[0]))
        return bool(max(sides) > 4 * min(sides))

    @property
    def is_tall(self) -> bool:
        return bool(np.hypot(*(self.corners[3] - self.corners[0])) > 1.5 * np.hypot(*self.along))


class Scan(TypedDict):
    turn: int  # how far the picture must be turned to be upright, in degrees anticlockwise
    tilt: float  # and how much further to be straight
    lines: list[Line]  # on the page as it then lies


def ocr_is_installed() -> bool:
    return all(find_spec(name) for name in ("rapidocr", "onnxruntime"))


def read_lines(image: "Image") -> list[Line]:
    """The text in any RGB picture, in reading order. Each word has its line's confidence."""
    return _lines(_strips(image, turn_each=True), image.size)


def read_scan(image: "Image") -> Scan:
    """A scanned page, which may be askew, on its side or upside down."""
    tries = {0: _strips(image)}
    sideways = sum(strip.is_tall for strip in tries[0]) > len(tries[0]) / 2
    if sideways or _confidence(tries[0]) < _SURE:
        for turn in (90, 270) if sideways else (180,):
            tries[turn] = _strips(image.rotate(turn, expand=True))
            if _confidence(tries[turn]) >= _SURE:
                break
    if sideways:
        del tries[0]
    turn, strips = max(tries.items(), key=lambda tried: _confidence(tried[1]) if tried[1] else 0)
    if any(strip.is_long for strip in strips) and _confidence(strips) < _LEGIBLE:
        raise BadFile("its writing cannot be read; scan it more sharply, or for Arabic set `language: ar`")
    size = (image.height, image.width) if sideways else image.size
    slopes = [math.atan2(strip.along[1], strip.along[0]) for strip in strips if strip.along[0] > size[0] / 10]
    tilt = median(slopes) if slopes and abs(median(slopes)) > math.radians(0.2) else 0.0
    return {"turn": turn, "tilt": math.degrees(tilt), "lines": _lines(strips, size, tilt)}


def straightened(image: "Image", scan: Scan) -> "Image":
    from PIL.Image import Resampling

    return image.rotate(scan["turn"], expand=True).rotate(scan["tilt"], Resampling.BILINEAR, fillcolor="white")


def _confidence(strips: list[_Strip]) -> float:
    """A long line of which only a letter or two was read counts as unread, however sure the engine is of those."""
    lengths = [np.ptp(strip.corners, axis=0).max() for strip in strips]
    scores = [
        0 if each.is_long and sum(len(word) for word, _ in each.words) < 3 else each.confidence for each in strips
    ]
    return float(np.average(scores, weights=lengths)) if strips else 1.0


def _strips(image: "Image", turn_each: bool = False) -> list[_Strip]:
    shrink = math.ceil(max(image.size) / (2 * _LONGEST_SIDE))
    pixels = np.asarray(image.reduce(shrink))[:, :, ::-1]
    least = max(max(pixels.shape) // _MOST_OBLONG, 32)
    pixels = np.pad(pixels, [*((0, max(least - side, 0)) for side in pixels.shape[:2]), (0, 0)], constant_values=255)
    with _ENGINE.use() as engine:
        # Step by step, as calling the engine drops the lines that it finds and cannot read, without a trace.
        engine.update_params(use_cls=turn_each)
        scaled, record = engine.preprocess_img(pixels)
        located, turned, read, crops = engine.run_ocr_steps(scaled, record)
        if not read.txts:
            return []
        scale = shrink * pixels.shape[1] / scaled.shape[1]
        blank = [
            _Strip(at * scale, 0.0, [])
            for at, text, crop in zip(located.boxes, read.txts, crops, strict=True)
            if not text.strip() and _looks_written(crop)
        ]
        found = engine.build_final_output(pixels, located, turned, read, crops, record)
    unread = [strip for strip in blank if strip.is_long]
    if not getattr(found, "txts", None):
        return unread
    pieces = found.word_results if len(found.word_results) == len(found.txts) else [()] * len(found.txts)
    return unread + [
        _Strip(corners * shrink, float(score), [(word, at * shrink) for word, at in _words(text, corners, parts)])
        for text, corners, score, parts in zip(found.txts, found.boxes, found.scores, pieces, strict=True)
    ]


def _looks_written(crop: np.ndarray) -> bool:
    """The ink of writing comes and goes along the line, unlike that of a rule or a scanner's edge."""
    grey = crop.mean(2)
    ink = (np.abs(grey - np.median(grey)) > 60).mean(0)
    return bool(np.abs(np.diff(ink)).sum() > 0.3 * grey.shape[1] / grey.shape[0])


def _words(text: str, corners: np.ndarray, pieces: Any) -> list[tuple[str, np.ndarray]]:
    """The engine places pieces of a line, which are not always what lies between its spaces."""
    letters = [quad for piece, _, at in pieces if at is not None for quad in _slices(at, "".join(piece.split()))]
    if len(letters) != len("".join(text.split())):
        letters = [quad for letter, quad in zip(text, _slices(corners, text), strict=True) if not letter.isspace()]
    remaining = iter(letters)
    return [(word, np.concatenate([next(remaining) for _ in word])) for word in text.split()]


def _slices(corners: Any, text: str) -> list[np.ndarray]:
    quad = np.asarray(corners, float)
    tops, bottoms = np.linspace(quad[0], quad[1], len(text) + 1), np.linspace(quad[3], quad[2], len(text) + 1)
    return [np.concatenate([tops[at : at + 2], bottoms[at : at + 2]]) for at in range(len(text))]


def _lines(strips: list[_Strip], size: tuple[int, int], tilt: float = 0.0) -> list[Line]:
    middle = np.array(size) / 2
    turn = np.array([[math.cos(tilt), -math.sin(tilt)], [math.sin(tilt), math.cos(tilt)]])

    def word(text: str, corners: np.ndarray, confidence: float) -> Word:
        points = ((corners - middle) @ turn + middle) / size
        return {"text": text, "box": box_of(*points.min(0), *points.max(0)), "confidence": round(confidence, 4)}

    return in_reading_order(
        line_of([word(text, corners, strip.confidence) for text, corners in strip.words])
        for strip in strips
        if strip.words and strip.confidence >= _LEAST_CONFIDENCE
    )
