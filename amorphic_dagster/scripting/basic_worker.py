"""Runs generated code, inside the sandbox. It writes the kind of the result on one line, and then the result."""

import json
import math
import os
import sys
import traceback
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from amorphic_dagster.formats.frames import from_frame, to_frame

CODE = "code.py"


def main(folder: Path) -> None:
    out, err = os.fdopen(os.dup(1), "wb"), os.fdopen(os.dup(2), "w", errors="backslashreplace")
    for printed in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), printed)
    try:
        names: dict[str, Any] = {"__name__": "__main__", "pd": pd, "np": np}
        if (folder / "df").exists():
            names["df"] = to_frame(pa.ipc.open_stream(pa.OSFile(str(folder / "df"))).read_all())
        else:
            names["text_content"] = (folder / "text_content").read_bytes().decode()
        exec(compile((folder / CODE).read_bytes(), CODE, "exec"), names)
        kind, content = _encoded(names.get("result"), (folder / "wanted").read_text())
        out.write(f"{kind}\n".encode())
        out.write(content)
        out.flush()
    except BaseException as error:
        lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == CODE]
        where = f"line {lines[-1]}: " if lines else ""
        print(f"{where}{type(error).__name__}: {str(error)[:500]}", file=err, flush=True)
        os._exit(1)
    os._exit(0)  # without waiting for any thread that the code left


def _encoded(result: Any, wanted: str) -> tuple[str, Any]:
    if result is None:
        raise ValueError("the code did not set `result`")
    if isinstance(result, pd.Series):
        result = result.to_frame("value" if result.name is None else result.name)
    if wanted == "rows" and isinstance(result, list) and all(isinstance(row, dict) for row in result):
        result = pd.DataFrame(result, dtype=object)
    if isinstance(result, pd.DataFrame):
        return _frame(result, wanted)
    if wanted == "rows":
        raise TypeError(f"`result` must be a DataFrame, not {type(result).__name__}")
    if isinstance(result, str):
        if wanted == "json":
            json.loads(result)
        return "json" if wanted == "json" else "txt", result.encode()
    text = json.dumps(_plain(result), indent=2, ensure_ascii=False, allow_nan=False)
    return "txt" if wanted == "txt" else "json", f"{text}\n".encode()


def _frame(frame: pd.DataFrame, wanted: str) -> tuple[str, Any]:
    if frame.columns.nlevels > 1:
        raise ValueError("`result` has several levels of column names; give each column one name")
    if None in frame.index.names and not all(pd.api.types.is_integer(label) for label in frame.index):
        raise ValueError("`result` has labels in an unnamed index, which would be lost; name it, or reset it")
    table = from_frame(frame)
    if wanted == "txt":
        return "txt", to_frame(table).to_csv(index=False).encode()
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), table.schema) as writer:
        writer.write_table(table)
    return "rows", sink.getvalue()


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return _plain(from_frame(value).to_pylist())
    if isinstance(value, Mapping | pd.Series):
        return {str(_plain(key)): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | np.ndarray | pd.Index | pd.api.extensions.ExtensionArray):
        return [_plain(item) for item in value]
    if value is pd.NA or value is pd.NaT or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, Decimal):
        return float(value) if Decimal(repr(float(value))) == value else f"{value:f}"
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, np.datetime64):
        return _plain(pd.Timestamp(value))
    return _plain(value.item()) if isinstance(value, np.number | np.bool_) else value


if __name__ == "__main__":
    main(Path(sys.argv[0]).parent)
