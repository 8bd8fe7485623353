"""What a PDF page says of itself: its text, and whether that is all of it."""

import ctypes
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

import pypdfium2 as pdfium
from pypdfium2 import raw

from amorphic_dagster.services.pdfs import using_pdfium
from amorphic_dagster.services.textract import Box, Line, Word
from amorphic_dagster.services.textract.boxes import area, around, box_of, holds, split_at_gaps

_LINE_END_HYPHENS = "\x02\ufffe"  # what pdfium puts for a hyphen and the line break after it
_WRITTEN_ON = (raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_STAMP)
_MOST_WORDS_OF_A_STAMP = 30
_FEWEST_SHAPES_OF_DRAWN_TEXT = 10  # lines and curves in one path

# From left, bottom, right and top in a page's own units to a box on the page as it is shown.
Placing = Callable[[float, float, float, float], Box]


@dataclass(frozen=True)
class TextLayer:
    lines: list[Line]
    aspect: float  # the page's width over its height
    # What it leaves unread: nothing, large pictures beside real text, or the page itself.
    lacks: Literal["nothing", "pictures", "page"]


def read_text_layer(pdf: pdfium.PdfDocument, index: int) -> TextLayer:
    with using_pdfium():
        _flatten(pdf, index)
        with closing(pdf[index]) as page, closing(page.get_textpage()) as layer:
            aspect, place = page.get_width() / page.get_height(), _placing(page)
            lines = [line for words in _rows(layer, place) for line in split_at_gaps(words, aspect)]
            if _is_garbled("".join(line["text"] for line in lines)):
                return TextLayer([], aspect, "page")
            return TextLayer(lines, aspect, _lacks(page, lines, place))


def _flatten(pdf: pdfium.PdfDocument, index: int) -> None:
    """What was typed into a form or onto the page is not in the text layer until this is done, in memory."""
    with closing(pdf[index]) as page:
        kinds = set()
        for number in range(raw.FPDFPage_GetAnnotCount(page)):
            annotation = raw.FPDFPage_GetAnnot(page, number)
            kinds.add(raw.FPDFAnnot_GetSubtype(annotation))
            raw.FPDFPage_CloseAnnot(annotation)
        if kinds.intersection(_WRITTEN_ON):
            raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)


def _placing(page: pdfium.PdfPage) -> Placing:
    (x0, y0, x1, y1), quarters = page.get_bbox(), page.get_rotation() // 90
    wide, high = (x1 - x0) or 1, (y1 - y0) or 1

    def place(left: float, bottom: float, right: float, top: float) -> Box:
        box = ((left - x0) / wide, (y1 - top) / high, (right - x0) / wide, (y1 - bottom) / high)
        for _ in range(quarters):
            box = (1 - box[3], box[0], 1 - box[1], box[2])
        return box_of(*box)

    return place


def _rows(layer: pdfium.PdfTextPage, place: Placing) -> Iterator[list[Word]]:
    """In the order in which they were written, which keeps the columns of an article apart."""
    row: list[Word] = []
    for text, bounds, ends_row in _words(layer):
        if text:
            row.append({"text": text, "box": place(*bounds), "confidence": 1.0})
        if ends_row and row:
            yield row
            row = []


def _words(layer: pdfium.PdfTextPage) -> Iterator[tuple[str, Box, bool]]:
    handle, rect, count = layer.raw, raw.FS_RECTF(), layer.count_chars()
    pointer = ctypes.byref(rect)
    letters: list[str] = []
    boxes: list[Box] = []
    for index in range(count + 1):
        code = raw.FPDFText_GetUnicode(handle, index) if index < count else ord("\n")
        letter = chr(code) if 0 < code < 0x110000 else "\ufffd"
        if not letter.isspace():
            raw.FPDFText_GetLooseCharBox(handle, index, pointer)
            letters.append("-" if letter in _LINE_END_HYPHENS else letter)
            boxes.append([rect.left, rect.bottom, rect.right, rect.top])
            if letter not in _LINE_END_HYPHENS:
                continue
        yield _spelt("".join(letters)), around(boxes) if boxes else [], letter in "\r\n" + _LINE_END_HYPHENS
        letters, boxes = [], []


def _spelt(text: str) -> str:
    """Joins surrogate pairs, and writes ligatures and the shaped forms of Arabic as the letters they stand for."""
    if text.isascii():
        return text
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return "".join(unicodedata.normalize("NFKC", each) if "\ufb00" <= each <= "\ufefc" else each for each in text)


def _is_garbled(text: str) -> bool:
    """As when a font does not say which letters its shapes are."""
    return sum(letter == "\ufffd" or not letter.isprintable() for letter in text) > 0.3 * len(text)


def _lacks(page: pdfium.PdfPage, lines: list[Line], place: Placing) -> Literal["nothing", "pictures", "page"]:
    words = sum(len(line["words"]) for line in lines)
    pictures: list[Box] = []
    drawn = hidden = 0
    for item in page.get_objects():
        if item.type == raw.FPDF_PAGEOBJ_IMAGE:
            pictures.append(place(*_bounds_on_page(item)))
        elif item.type == raw.FPDF_PAGEOBJ_TEXT:
            hidden += raw.FPDFTextObj_GetTextRenderMode(item) == raw.FPDF_TEXTRENDERMODE_INVISIBLE
        elif item.type == raw.FPDF_PAGEOBJ_PATH and words <= _MOST_WORDS_OF_A_STAMP:
            shapes = raw.FPDFPath_CountSegments(item)
            drawn += shapes if shapes >= _FEWEST_SHAPES_OF_DRAWN_TEXT else 0
    if not words:
        return "page" if pictures or drawn else "nothing"
    covered = sum(map(area, pictures))
    if covered < 0.1:
        return "pictures" if drawn > 500 else "nothing"
    whole = around(pictures)
    over = sum(area(line["box"]) for line in lines if holds(whole, line["box"]) and _on_any(pictures, line["box"]))
    if over > 0.1 * min(covered, 1) or (hidden and words > _MOST_WORDS_OF_A_STAMP):
        return "nothing"  # a scan that has been through OCR, or text on a background
    return "page" if covered > 0.5 and words <= _MOST_WORDS_OF_A_STAMP else "pictures"


def _on_any(pictures: list[Box], box: Box) -> bool:
    return any(holds(picture, box) for picture in pictures)


def _bounds_on_page(item: pdfium.PdfObject) -> tuple[float, float, float, float]:
    bounds = item.get_bounds()
    while item := item.container:
        bounds = item.get_matrix().on_rect(*bounds)
    return bounds
