"""PDFs, through pdfium. It is not thread-safe, even across documents, so every use of it holds `PDFIUM`."""

import hashlib
import io
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import pypdfium2 as pdfium

from amorphic_dagster.errors import BadFile

if TYPE_CHECKING:
    from PIL.Image import Image

PDFIUM = threading.RLock()
LONGEST_RENDERED_SIDE = 4000
_POINTS_AN_INCH = 72


def is_pdf(path: Path) -> bool:
    with path.open("rb") as stream:
        start = stream.read(1024)
    return b"%PDF-" in start and not start.startswith((b"\x89PNG", b"\xff\xd8"))


@contextmanager
def using_pdfium() -> Iterator[None]:
    """Holds the lock, and blames the file for what pdfium refuses. Close pages and bitmaps inside the block."""
    with PDFIUM:
        try:
            yield
        except pdfium.PdfiumError as error:
            if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
                raise BadFile("the PDF is encrypted; upload a copy that needs no password") from None
            raise BadFile(f"not a PDF that can be read, as it is corrupt or cut short: {error}") from None


@contextmanager
def open_pdf(path: Path) -> Iterator[pdfium.PdfDocument]:
    """The block does not hold the lock, so slow work in it delays nobody. The helpers below take it themselves."""
    with using_pdfium():
        pdf = pdfium.PdfDocument(path)
        pdf.init_forms()  # or what was typed into a form is not drawn
    try:
        yield pdf
    finally:
        with PDFIUM:
            pdf.close()


def page_count(pdf: pdfium.PdfDocument) -> int:
    with using_pdfium():
        return len(pdf)


def render_page(pdf: pdfium.PdfDocument, index: int, dpi: float = 200) -> "Image":
    """In RGB. `index` counts from 0. A huge page gets fewer dots an inch."""
    with using_pdfium(), closing(pdf[index]) as page:
        scale = min(dpi / _POINTS_AN_INCH, LONGEST_RENDERED_SIDE / max(page.get_size()))
        with closing(page.render(scale)) as bitmap:
            return bitmap.to_pil().convert("RGB")


def copy_pages(pdf: pdfium.PdfDocument, indexes: Iterable[int]) -> bytes:
    """A new PDF of those pages, which count from 0. The same pages always give the same bytes."""
    with using_pdfium(), closing(pdfium.PdfDocument.new()) as copy:
        copy.import_pages(pdf, list(indexes))
        copy.save(content := io.BytesIO())
    return _repeatable(content.getvalue())


def _repeatable(pdf: bytes) -> bytes:
    """pdfium stamps a copy with the time and a random id, so each run's would be a new file, paid for downstream.

    Both are overwritten with as many bytes, since a PDF's index holds offsets.
    """
    pdf = re.sub(rb"/CreationDate\([^)]*\)(?=/Creator\(PDFium\))", lambda found: b" " * len(found[0]), pdf, count=1)
    body, mark, trailer = pdf.rpartition(b"trailer")
    digest = hashlib.sha256(body).hexdigest()[:32].encode()
    return body + mark + re.sub(rb"(?<=<)[0-9A-F]{32}(?=>)", digest, trailer)
