"""Opens a text file, gzipped or not."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TextIO

from amorphic_dagster.errors import BadFile
from amorphic_dagster.formats.limits import check_expansion
from amorphic_dagster.formats.signatures import HEAD_BYTES, kind_of, signed_as, wrong_kind

_BYTE_ORDER_MARKS = {
    **dict.fromkeys((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    **dict.fromkeys((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
}


@contextmanager
def _gzip_errors() -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise BadFile(f"the gzip file is damaged or cut short ({error}); send it again") from None


def text_head(path: Path, file_type: str) -> bytes:
    """The first bytes of the text, unless they show that the file is something else."""
    found = kind_of(path)
    is_unpacked = found == "gzip" and file_type != "txt"
    with _gzip_errors(), gzip.open(path) if is_unpacked else path.open("rb") as stream:
        head = stream.read(HEAD_BYTES)
    if is_unpacked:
        found = (inner := signed_as(head)) and f"gzipped {inner}"
    if found and (found, file_type) != ("html", "txt"):
        raise wrong_kind(found, file_type)
    return head


@dataclass(frozen=True)
class TextFile:
    path: Path
    file_type: str
    encoding: str

    @cached_property
    def _is_gzipped(self) -> bool:
        """Measures the text first, so that too much of it is refused before any is parsed."""
        head = text_head(self.path, self.file_type)
        marked = next((encoding for mark, encoding in _BYTE_ORDER_MARKS.items() if head.startswith(mark)), None)
        if marked and not self.encoding.startswith(marked):
            raise BadFile(f"the file starts with the byte order mark of {marked}; set `encoding: {marked}`")
        if kind_of(self.path) != "gzip":
            return False
        packed = self.path.stat().st_size
        with _gzip_errors(), gzip.open(self.path) as stream:
            while stream.read(2**20):
                check_expansion(stream.tell(), packed)
        return True

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        try:
            with (gzip.open if self._is_gzipped else open)(self.path, "rt", encoding=encoding, newline="") as stream:
                yield stream
        except UnicodeError:
            raise BadFile(f"the file is not {self.encoding} text; set `encoding`, such as cp1252 or utf-16") from None


def count_line_ends(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)
