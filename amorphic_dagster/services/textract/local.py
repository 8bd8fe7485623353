"""Reads a PDF's own text layer."""

import threading
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import pypdfium2 as pdfium

from amorphic_dagster.errors import BadFile
from amorphic_dagster.services.textract import Document, Page

_PDFIUM = threading.Lock()  # pdfium is not thread-safe, even across documents
_LINE_END_HYPHEN = "\ufffe"  # what pdfium puts for a hyphen and the line break after it


class LocalTextract:
    engine = "local/pdf-text-layer"

    def analyze(self, path: Path, features: Sequence[str]) -> Document:
        with _PDFIUM:
            try:
                with closing(pdfium.PdfDocument(path)) as pdf:
                    return {"pages": [_read_page(pdf, index) for index in range(len(pdf))]}
            except pdfium.PdfiumError as error:
                raise BadFile(f"not a PDF that can be read: {error}") from None


def _read_page(pdf: pdfium.PdfDocument, index: int) -> Page:
    with closing(pdf[index]) as page, closing(page.get_textpage()) as layer:
        text = layer.get_text_range().replace(_LINE_END_HYPHEN, "-\n")
        lines = [line.rstrip() for line in text.splitlines() if line.strip()]
        if not lines and any(page.get_objects(filter=[pdfium.raw.FPDF_PAGEOBJ_IMAGE])):
            raise BadFile(f"page {index + 1} is a picture with no text layer, and the local backend has no OCR")
        return {"lines": lines}
