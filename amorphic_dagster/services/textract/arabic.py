"""Reads Arabic with Tesseract, as the models of the `ocr` extra do not know its letters."""

import io
import os
import shutil
import subprocess
from collections import defaultdict
from typing import TYPE_CHECKING

from amorphic_dagster.errors import BadFile, SetupError, TransientError
from amorphic_dagster.services.textract import Line, Word
from amorphic_dagster.services.textract.boxes import box_of, confidence_of, height, split_at_gaps
from amorphic_dagster.services.textract.ocr import Scan

if TYPE_CHECKING:
    from PIL.Image import Image

MISSING = "Arabic needs Tesseract and its Arabic model: on Debian, run `apt install tesseract-ocr tesseract-ocr-ara`"
_LEGIBLE = 0.65
_SPECKS = 3  # so many unsure words are dirt on a blank page
_LONGEST_SECONDS = 600
_DIRECTION_MARKS = "\u200e\u200f "


def arabic_is_installed() -> bool:
    if not shutil.which("tesseract"):
        return False
    return "ara" in subprocess.run(["tesseract", "--list-langs"], capture_output=True, text=True).stdout.split()


def read_arabic(image: "Image") -> Scan:
    """English words among the Arabic ones are read too."""
    if not arabic_is_installed():
        raise SetupError(MISSING)
    most_words = 0
    for turn in (0, 180, 90, 270):
        lines = _lines(turned := image.rotate(turn, expand=True))
        words = [word for line in lines for word in line["words"]]
        if confidence_of(words) >= _LEGIBLE and (words or not turn) and not _is_sideways(words, turned):
            return {"turn": turn, "tilt": 0, "lines": lines}
        most_words = max(most_words, len(words))
    if most_words <= _SPECKS:
        return {"turn": 0, "tilt": 0, "lines": []}
    raise BadFile("its writing cannot be read as Arabic; scan it more sharply")


def _is_sideways(words: list[Word], image: "Image") -> bool:
    boxes = [word["box"] for word in words]
    return sum(height(box) * image.height > 2 * (box[2] - box[0]) * image.width for box in boxes) > len(boxes) / 2


def _lines(image: "Image") -> list[Line]:
    image.convert("L").save(content := io.BytesIO(), "PPM")
    try:
        done = subprocess.run(
            ["tesseract", "stdin", "stdout", "-l", "ara+eng", "-c", "tessedit_create_tsv=1"],
            input=content.getvalue(),
            capture_output=True,
            check=True,
            timeout=_LONGEST_SECONDS,
            env=os.environ | {"OMP_THREAD_LIMIT": "1"},  # several files are read at once
        )
    except subprocess.SubprocessError as error:
        raise TransientError(f"Tesseract failed: {error}") from None
    rows: dict[tuple[str, ...], list[Word]] = defaultdict(list)
    for record in done.stdout.decode().splitlines()[1:]:
        *place, _, left, top, wide, high, confidence, text = record.split("\t")
        if text := text.strip(_DIRECTION_MARKS):
            x, y = int(left) / image.width, int(top) / image.height
            box = box_of(x, y, x + int(wide) / image.width, y + int(high) / image.height)
            rows[tuple(place)].append({"text": text, "box": box, "confidence": round(float(confidence) / 100, 4)})
    for words in rows.values():  # Tesseract's boxes hug the letters, and layout is measured in heights of a line
        top_edge, bottom_edge = min(word["box"][1] for word in words), max(word["box"][3] for word in words)
        for word in words:
            word["box"][1::2] = top_edge, bottom_edge
    return [line for words in rows.values() for line in split_at_gaps(words, image.width / image.height)]
