"""Tells what a file is from its first bytes."""

import re
import zipfile
from pathlib import Path

from amorphic_dagster.errors import BadFile

HEAD_BYTES = 4096
# Each needs a byte that text does not have, or more letters than a first line would share with it by chance.
_SIGNATURES = {
    kind: re.compile(pattern, re.DOTALL)
    for kind, pattern in {
        "pdf": rb"%PDF-\d",
        "png": rb"\x89PNG\r\n\x1a\n",
        "jpg": rb"\xff\xd8\xff",
        "gif": rb"GIF8[79]a",
        "tiff": rb"II\*\x00|MM\x00\*",
        "webp": rb"RIFF....WEBP",
        "wav": rb"(?:RIFF|RIFX|RF64|BW64)....WAVE",
        "mp3": rb"ID3[\x02-\x04]|\xff[\xe2\xe3\xf2-\xf5\xfa-\xfd]",
        "heic": rb"\x00...ftyp(?:hei[cx]|mif1|avif)",
        "mp4": rb"\x00...(?:ftyp|styp|moov|mdat|free|wide)",
        "ogg": rb"OggS\x00",
        "flac": rb"fLaC[\x00\x80]",
        "parquet": rb"PAR1[\x00-\x08\x15\x16\x19]",
        "gzip": rb"\x1f\x8b\x08",
        "bzip2": rb"BZh\d1AY&SY",
        "xz": rb"\xfd7zXZ\x00",
        "zstd": rb"\x28\xb5\x2f\xfd",
        "zip": rb"PK(?:\x03\x04|\x05\x06)",
        "office": rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
        "html": rb"(?:\xef\xbb\xbf)?\s*<(?i:!doctype html|html)[\s>]",
    }.items()
}
_ZIPPED = {
    "xl/workbook.xml": "xlsx",
    "xl/workbook.bin": "xlsb",
    "word/document.xml": "docx",
    "ppt/presentation.xml": "pptx",
    "content.xml": "OpenDocument",
}
_NAMES = {"office": "xls, doc or password-protected Office"}


def head_of(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(HEAD_BYTES)


def signed_as(head: bytes) -> str | None:
    return next((kind for kind, signature in _SIGNATURES.items() if signature.match(head)), None)


def kind_of(path: Path) -> str | None:
    """None for text, and for anything that is not known."""
    kind = signed_as(head_of(path))
    if kind != "zip":
        return kind
    try:
        with zipfile.ZipFile(path) as archive:
            return next((_ZIPPED[name] for name in archive.namelist() if name in _ZIPPED), kind)
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return "damaged zip"


def wrong_kind(found: str | None, wanted: str) -> BadFile:
    content = f"is {_NAMES.get(found, found)}, not {wanted}" if found else f"is not {wanted}"
    return BadFile(f"the file's content {content}; save it as {wanted}, or upload it to a dataset of its own type")


def require_kind(path: Path, wanted: str) -> str:
    """For the types that are not text. Returns the kind found, as xlsx has two."""
    head, found = head_of(path), kind_of(path)
    if not head:
        raise BadFile("the file is empty")
    # Readers of PDF pass over a short preamble, and players of MP3 over padding.
    if found is None and wanted == "pdf" and b"%PDF-" in head[:1024]:
        return wanted
    if found is None and wanted == "mp3":
        found = signed_as(head.lstrip(b"\0"))
    if found is None or found not in (("xlsx", "office") if wanted == "xlsx" else (wanted,)):
        raise wrong_kind(found, wanted)
    return found
