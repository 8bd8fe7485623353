"""Rows as a reader found them, before any cell is checked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa

from amorphic_dagster.formats.conventions import Conventions


@dataclass(frozen=True)
class RawBatch:
    columns: dict[str, pa.Array]  # by declared name
    size: int
    lines: Sequence[int] | None = None  # where each row starts in a text file


class RowSource(Protocol):
    """What the reader of each format provides. `batches` may be called more than once."""

    @property
    def conventions(self) -> Conventions: ...

    def batches(self) -> Iterator[RawBatch]: ...
