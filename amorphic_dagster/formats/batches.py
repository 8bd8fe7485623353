"""Rows as a reader found them, before any cell is checked."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import pyarrow as pa

from amorphic_dagster.formats.conventions import Conventions


@dataclass(frozen=True)
class RawBatch:
    columns: dict[str, pa.Array]  # by declared name
    size: int
    lines: Sequence[int] | None = None  # where each row starts in a text file
    faults: Mapping[str, Mapping[int, str]] = field(default_factory=dict)  # why a cell is no value, by column and line

    def row(self, index: int) -> dict[str, str]:
        """For a batch of text."""
        return {name: (values[index].as_py() or "").strip() for name, values in self.columns.items()}


class RowSource(Protocol):
    """What the reader of each format provides. `batches` may be called more than once."""

    @property
    def conventions(self) -> Conventions: ...

    def batches(self) -> Iterator[RawBatch]: ...
