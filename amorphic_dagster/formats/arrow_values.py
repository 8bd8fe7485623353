"""A few Python values as Arrow ones.

`pa.array` and `pa.scalar` import pandas, as does any Python value given to a compute function, and that takes longer
than loading a small file. What every clean file passes through uses these instead.
"""

from array import array
from collections.abc import Iterable
from itertools import accumulate

import pyarrow as pa


def texts(values: Iterable[str]) -> pa.Array:
    encoded = [value.encode() for value in values]
    ends = array("i", accumulate(map(len, encoded), initial=0))
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(ends), pa.py_buffer(b"".join(encoded)))


def as_one_text(characters: bytes | pa.Buffer) -> pa.Array:
    """Without copying or validating them."""
    ends = array("i", (0, len(characters)))
    return pa.StringArray.from_buffers(1, pa.py_buffer(ends), pa.py_buffer(characters))


def text_scalar(value: str) -> pa.Scalar:
    return as_one_text(value.encode())[0]


def whole(value: int) -> pa.Scalar:
    return pa.arange(value, value + 1)[0]


def null(data_type: pa.DataType) -> pa.Scalar:
    return pa.nulls(1, data_type)[0]


TRUE, FALSE = texts(["true", "false"]).cast(pa.bool_())
NO_TEXT = null(pa.string())
