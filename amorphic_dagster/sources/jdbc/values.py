"""What a driver gives for a cell, as the text that the lake's checks read without loss."""

import json
from collections.abc import Callable, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import pyarrow as pa

from amorphic_dagster.errors import TerminalError, shown

_SPELLINGS: dict[Any, Callable[[Any], str]] = {
    bool: lambda value: str(value).lower(),
    str | int | float | UUID | timedelta: str,
    Decimal: lambda value: f"{value:f}",
    date | time: lambda value: value.isoformat(),
    bytes | bytearray | memoryview: lambda value: f"\\x{value.hex()}",
    dict | list: lambda value: json.dumps(value, ensure_ascii=False, default=str),
}


def text_array(name: str, values: Sequence[Any]) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {int} and max(abs(value or 0) for value in values) < 2**63:
        return pa.array(values, pa.int64()).cast(pa.string())
    if kinds - {str}:
        spellings = {kind: _spelling(name, kind) for kind in kinds}
        values = [None if value is None else spellings[type(value)](value) for value in values]
    return pa.array(values, pa.string())


def _spelling(name: str, kind: type) -> Callable[[Any], str]:
    for kinds, spelling in _SPELLINGS.items():
        if issubclass(kind, kinds):
            return spelling
    raise TerminalError(f"the column {shown(name)} holds {kind.__name__} values; cast it to text in a `query`")
