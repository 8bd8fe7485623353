"""Reads a PDF's own text where it has any, and the rest by OCR."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from amorphic_dagster.errors import BadFile, TransientError
from amorphic_dagster.services.calls import ServiceCall
from amorphic_dagster.services.textract import Document, Line, Page

if TYPE_CHECKING:
    from pypdfium2 import PdfDocument

_INSTALL = "in the checkout, run `pip install '.[ocr]'`"


class LocalTextract:
    @property
    def engine(self) -> str:
        from amorphic_dagster.services.textract.ocr import OCR_ENGINE, ocr_is_installed

        return "local/pdfium" + (f"+{OCR_ENGINE}" if ocr_is_installed() else "")

    def analyze(self, call: ServiceCall, features: Sequence[str], language: str = "en") -> Document:
        from amorphic_dagster.services import pdfs
        from amorphic_dagster.services.textract.ocr import read_scan

        if not pdfs.is_pdf(call.path):
            from amorphic_dagster.services.images import open_image

            return {"pages": [_page(1, read_scan(open_image(call.path))[1])]}
        with pdfs.open_pdf(call.path) as pdf:
            return {"pages": [_pdf_page(call, pdf, index) for index in range(pdfs.page_count(pdf))]}


def _pdf_page(call: ServiceCall, pdf: "PdfDocument", index: int) -> Page:
    from amorphic_dagster.services.pdfs import render_page
    from amorphic_dagster.services.textract.ocr import ocr_is_installed, read_scan
    from amorphic_dagster.services.textract.text_layer import read_text_layer

    call.cancellation.sleep()
    layer = read_text_layer(pdf, index)
    if layer.lacks != "nothing" and ocr_is_installed():
        try:
            return _page(index + 1, read_scan(render_page(pdf, index))[1])
        except BadFile as error:
            raise BadFile(f"page {index + 1}: {error}") from None
    if layer.lacks == "page":
        raise TransientError(f"page {index + 1} is a scan, which needs OCR: {_INSTALL}")
    if layer.lacks == "pictures":
        logging.getLogger(__name__).warning("Pictures on page %s were not read; for that, %s", index + 1, _INSTALL)
    return _page(index + 1, layer.lines)


def _page(number: int, lines: list[Line]) -> Page:
    return {"number": number, "lines": lines, "form_fields": [], "tables": []}
