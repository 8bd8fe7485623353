"""Documents made for the tests."""

import io
import json
import re

import pypdfium2 as pdfium
import pytest
from PIL import Image, ImageDraw, ImageFont

from amorphic_dagster.examples.text_pdf import text_pdf
from amorphic_dagster.services.calls import ServiceCall
from amorphic_dagster.services.textract.ocr import ocr_is_installed

ALL = ("Text", "Forms", "Tables")
needs_ocr = pytest.mark.skipif(not ocr_is_installed(), reason="the ocr extra is not installed")
CORRUPT = b"%PDF-1.4 and nothing more"
_LOCK = b"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <%s> /U <%s> >> /ID [<00> <00>] " % (b"ab" * 32, b"cd" * 32)
ENCRYPTED = text_pdf(["secret"]).replace(b"/Root", _LOCK + b"/Root")


def saved(image, kind="PNG", **options):
    image.save(content := io.BytesIO(), kind, **options)
    return content.getvalue()


def oversized():
    return saved(Image.new("1", (20_000, 10_001)))


def picture(*lines):
    image = Image.new("RGB", (520, 520), "white")
    for row, line in enumerate(lines):
        ImageDraw.Draw(image).text((30, 40 + 50 * row), line, "black", ImageFont.load_default(30))
    return image


def drawn_pdf(stream, page="", catalog="", more=""):
    """One page of 595 by 842 points with these operators. pdfium mends the offsets that this moves."""
    whole = text_pdf([]).decode("cp1252").replace("/Type /Page ", f"/Type /Page {page} ")
    whole = whole.replace("/Type /Catalog", f"/Type /Catalog {catalog}").partition("xref")[0]
    whole = re.sub(
        r"(?s)<< /Length.*endstream", lambda _: f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream", whole
    )
    return f"{whole}{more}trailer\n<< /Root 1 0 R >>\n%%EOF\n".encode("cp1252")


def at(x, y, text):
    return f"BT /F1 11 Tf {x} {y} Td ({text}) Tj ET "


def table(rows, ruled=True, top=700):
    """A cell of None is merged into the one on its left."""
    stream = ""
    for y, row in enumerate(rows):
        for x, text in enumerate(row):
            if text is not None:
                left, bottom, span = 60 + 150 * x, top - 20 * y, 1 + (None in row[x + 1 : x + 2])
                stream += at(left + 5, bottom + 6, text) + (f"{left} {bottom} {150 * span} 20 re S " if ruled else "")
    return stream


def with_picture(content, image, box=(0, 0, 595, 842)):
    pdf = pdfium.PdfDocument(content)
    page, item = pdf[-1 % len(pdf)], pdfium.PdfImage.new(pdf)
    item.load_jpeg(io.BytesIO(saved(image, "JPEG", quality=90)), inline=True)
    item.set_matrix(pdfium.PdfMatrix().scale(*box[2:]).translate(*box[:2]))
    page.insert_obj(item)
    page.gen_content()
    pdf.save(result := io.BytesIO())
    pdf.close()
    return result.getvalue()


def call_on(folder, content, kept=None):
    """`kept` stands in for the lake's kept answers."""
    (path := folder / "document").write_bytes(content)
    kept = {} if kept is None else kept

    def once(key, compute):
        if (name := json.dumps(key)) not in kept:
            kept[name] = json.dumps(compute())
        return json.loads(kept[name])

    return ServiceCall(path, "0" * 64, once=once)


def texts(page):
    return [line["text"] for line in page["lines"]]


def fields(page):
    return [(field["key"], field["value"]) for field in page["form_fields"]]


def grid(found):
    return [[cell["text"] for cell in found["cells"] if cell["row"] == row + 1] for row in range(found["rows"])]
