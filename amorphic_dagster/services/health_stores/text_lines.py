"""The lines of a text file that may be compressed with gzip or bgzip."""

import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path

from amorphic_dagster.errors import BadFile

_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
CUT_SHORT = "the file is cut short or damaged; upload it again with --replace"


def head(path: Path, size: int = 16) -> bytes:
    with path.open("rb") as stream:
        return stream.read(size)


def ends_with(path: Path, marker: bytes) -> bool:
    with path.open("rb") as stream:
        stream.seek(max(0, path.stat().st_size - len(marker)))
        return stream.read() == marker


def is_gzip(path: Path) -> bool:
    return head(path, 2) == b"\x1f\x8b"


def require_last_block(path: Path) -> None:
    """A bgzip file that is cut between two blocks is still good gzip, so only its end marker tells."""
    start = head(path)
    if start[:4] == _BGZF_END[:4] and start[12:14] == b"BC" and not ends_with(path, _BGZF_END):
        raise BadFile(CUT_SHORT)


def numbered_lines(path: Path, encoding: str, kind: str) -> Iterator[tuple[int, str]]:
    """Each with its line end, if it has one. `kind` is what the file should be."""
    require_last_block(path)
    opener = gzip.open if is_gzip(path) else open
    try:
        with opener(path, "rt", encoding="utf-8-sig" if encoding == "utf-8" else encoding) as stream:
            for number, line in enumerate(stream, 1):
                if "\0" in line:
                    raise BadFile(f"line {number} is not {kind} text; if it is utf-16, set the dataset's `encoding`")
                yield number, line
    except UnicodeError:
        raise BadFile(f"it is not {kind} text in {encoding}; if it has another encoding, set the dataset's") from None
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise BadFile(CUT_SHORT) from None
