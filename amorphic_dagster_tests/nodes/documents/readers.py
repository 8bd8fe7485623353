"""Stand-ins for a model that read pages by rule, and helpers for the PDFs that come out."""

import io
import re
from pathlib import Path

import pypdfium2

from amorphic_dagster.examples.text_pdf import text_pdf


def pages_in(text):
    parts = re.split(r"\[Page (\d+)\]\n", text)
    return {int(number): page for number, page in zip(parts[1::2], parts[2::2], strict=True)}


def find_boundaries(asked, start="START", end="END"):
    pages = pages_in(asked.text)
    if "first_pages" in asked.schema["properties"]:
        return {
            "first_pages": [number for number, text in pages.items() if start in text],
            "last_pages": [number for number, text in pages.items() if end in text],
        }
    first, last = map(int, re.findall(r"\d+", asked.text)[:2])
    return {"starts_on_first_page": start in pages[first], "ends_on_last_page": end in pages[last]}


def live_files(project, dataset):
    files = (file for file in project.files(dataset) if file["status"] == "completed")
    return {file["name"]: Path(file["location"]).read_bytes() for file in files}


def page_texts(pdf):
    with pypdfium2.PdfDocument(pdf) as document:
        return [page.get_textpage().get_text_range() for page in document]


def scanned(lines):
    with pypdfium2.PdfDocument(text_pdf(lines)) as document:
        picture = document[0].render(2, crop=(0, 700, 200, 0)).to_pil().convert("RGB")
    picture.save(content := io.BytesIO(), "PDF", resolution=144)
    return content.getvalue()


def run(project, *options, code=0):
    """The properties of the node `node` in the workflow `flow`, and under `said` all that the command printed."""
    result = project("run", "flow", "--json", *options, code=code)
    own = {name.removeprefix("node."): value for name, value in result.json["properties"].items()}
    return own | {"said": " ".join(result.text.split()), "run_id": result.json["run_id"]}
