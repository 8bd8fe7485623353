"""Between Arrow and pandas, without changing a value."""

from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# Left alone, pandas turns an integer column with a null into floats. Narrow integers are widened so that
# arithmetic on them does not wrap around. Decimals stay `decimal.Decimal`.
_DTYPES = {
    pa.int16(): pd.Int64Dtype(),
    pa.int32(): pd.Int64Dtype(),
    pa.int64(): pd.Int64Dtype(),
    pa.bool_(): pd.BooleanDtype(),
    pa.date32(): pd.ArrowDtype(pa.date32()),
}


def to_frame(table: pa.Table) -> pd.DataFrame:
    """To pandas NaN means null, so a column that holds real NaN stays in Arrow, which keeps the two apart."""
    frame = table.to_pandas(types_mapper=_DTYPES.get)
    for position, values in enumerate(table.columns):
        if pa.types.is_floating(values.type) and pc.any(pc.is_nan(values)).as_py():
            frame.isetitem(position, pd.arrays.ArrowExtensionArray(values))
    return frame


def from_frame(frame: pd.DataFrame) -> pa.Table:
    """A named index, as `groupby` leaves, becomes columns. An unnamed one only counts rows."""
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(level=named)
    return pa.table([_array(values) for _, values in frame.items()], names=[str(name) for name in frame.columns])


def _array(values: "pd.Series") -> pa.Array:
    if values.dtype != object:
        return pa.array(values, from_pandas=True)
    # Arrow would drop the offset of a time, and gives mixed values the type of the first.
    if pd.api.types.infer_dtype(values) in ("string", "boolean", "empty", "bytes") or any(
        isinstance(value, list | dict | tuple) for value in values
    ):
        return pa.array(values, from_pandas=True)
    missing = values.isna()
    return pa.array([None if gone else _text(value) for value, gone in zip(values, missing, strict=True)], pa.string())


def _text(value: object) -> str:
    return f"{value:f}" if isinstance(value, Decimal) else str(value)
