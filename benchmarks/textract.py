"""The local backend's agreement with recorded Textract replies, and its speed beside Tesseract.

    python benchmarks/textract.py FOLDER

FOLDER holds documents from amazon-textract-textractor's test fixtures, each with its reply beside it as NAME.json.
"""

import io
import json
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from amorphic_dagster.examples.text_pdf import text_pdf
from amorphic_dagster.services import images, pdfs
from amorphic_dagster.services.calls import ServiceCall
from amorphic_dagster.services.textract import Page
from amorphic_dagster.services.textract.blocks import pages_of
from amorphic_dagster.services.textract.local import LocalTextract

ALL = ("Text", "Forms", "Tables")


def squeezed(text: str) -> str:
    return re.sub(r"[\s:]", "", text)


def items(page: Page) -> dict[str, Counter[Any]]:
    """A cell counts with the next filled cell of its row, so that the right text in the wrong place does not agree."""
    cells: Counter[Any] = Counter()
    for table in page["tables"]:
        for row in range(1, table["rows"] + 1):
            texts = [squeezed(cell["text"]) for cell in table["cells"] if cell["row"] == row and cell["text"]]
            cells.update(zip(texts, [*texts[1:], None], strict=False))
    return {
        "words": Counter(word["text"] for line in page["lines"] for word in line["words"]),
        "fields": Counter((squeezed(f["key"]), squeezed(f["value"])) for f in page["form_fields"] if f["value"]),
        "cells": cells,
    }


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    def used() -> float:
        return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))

    before = used()
    return work(), used() - before


def tesseract(path: Path) -> Counter[str]:
    if pdfs.is_pdf(path):
        with pdfs.open_pdf(path) as pdf:
            image = pdfs.render_page(pdf, 0)
    else:
        image = images.open_image(path)
    image.save(content := io.BytesIO(), "PPM")
    command, env = ["tesseract", "stdin", "stdout"], os.environ | {"OMP_THREAD_LIMIT": "1"}
    done = subprocess.run(command, input=content.getvalue(), capture_output=True, check=True, env=env)
    return Counter(done.stdout.decode().split())


def analyze(path: Path, features: tuple[str, ...] = ALL) -> list[Page]:
    return LocalTextract().analyze(ServiceCall(path, "0" * 64), features)["pages"]


def agreement(folder: Path) -> None:
    totals: dict[str, Counter[str]] = {kind: Counter() for kind in ("words", "fields", "cells", "Tesseract's words")}
    analyze(folder / "in-table-title.png")  # loads the models
    for path in sorted(path for path in folder.iterdir() if Path(f"{path}.json").exists()):
        recorded = items(pages_of(json.loads(Path(f"{path}.json").read_text())["Blocks"])[0])
        pages, seconds = timed(partial(analyze, path))
        found, times = items(pages[0]), f"{seconds:.2f} CPU s"
        if shutil.which("tesseract"):
            found["Tesseract's words"], seconds = timed(partial(tesseract, path))
            recorded["Tesseract's words"], times = recorded["words"], f"{times}, Tesseract {seconds:.2f}"
        for kind, ours in found.items():
            totals[kind].update(both=(ours & recorded[kind]).total(), ours=ours.total(), theirs=recorded[kind].total())
        shares = (f"{kind} {(ours & recorded[kind]).total()}/{recorded[kind].total()}" for kind, ours in found.items())
        print(f"{path.name}: {', '.join(shares)}; {times}", flush=True)
    for kind, total in totals.items():
        if total["ours"]:
            recall, precision = total["both"] / total["theirs"], total["both"] / total["ours"]
            print(f"{kind}: {recall:.1%} of Textract's {total['theirs']:,} found; {precision:.1%} of those found agree")


def text_layer_speed(folder: Path, pages: int = 30) -> None:
    with tempfile.TemporaryDirectory() as scratch, pdfs.open_pdf(folder / "sample-invoice.pdf") as invoice:
        prose = ["The quick brown fox jumps over the lazy dog, and then it runs all the way home."] * 40
        for name, content in (
            ("invoice", pdfs.copy_pages(invoice, [0] * pages)),
            ("prose", text_pdf(*[prose] * pages)),
        ):
            (path := Path(scratch, name)).write_bytes(content)
            for features in (("Text",), ALL):
                seconds = timed(partial(analyze, path, features))[1] / pages
                print(f"{name}, {'+'.join(features)}: {seconds:.3f} CPU s a page, {1 / seconds:.0f} pages a second")


if __name__ == "__main__":
    agreement(Path(sys.argv[1]))
    text_layer_speed(Path(sys.argv[1]))
