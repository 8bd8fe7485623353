"""What a warehouse table holds. It is kept in the warehouse, and changes in one transaction with the rows."""

import re
from dataclasses import asdict, dataclass

MARK = "Published by amorphic-dagster; keep this comment."
_TEXT = re.compile(rf"{re.escape(MARK)} lake=(\w+) seq=(\d+) rows=(\d+) purged=(\d+) contents=(\w*) layout=(\w*)")


@dataclass(frozen=True)
class Position:
    lake: str  # the id of the ledger that the table belongs to
    seq: int = 0
    rows: int = 0
    purged: int = 0  # how many of the dataset's files had been removed for good
    contents: str = ""  # a fingerprint of the live files and of the columns
    layout: str = ""  # a fingerprint of the sort and distribution keys

    def __str__(self) -> str:
        return " ".join([MARK, *(f"{name}={value}" for name, value in asdict(self).items())])

    @classmethod
    def read(cls, text: str | None) -> "Position | None":
        if not (parts := _TEXT.search(text or "")):
            return None
        return cls(parts[1], int(parts[2]), int(parts[3]), int(parts[4]), parts[5], parts[6])
