"""Matches the names in a file to a dataset's columns."""

import re
import unicodedata
from collections.abc import Collection, Sequence

from amorphic_dagster.errors import BadFile, listed, shown
from amorphic_dagster.spec.dataset import Dataset


def loosely(name: str) -> str:
    """The form in which `Order ID`, `Order.ID` and `order_id` are equal."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", name)).casefold()


def match_names(names: Sequence[str], dataset: Dataset) -> list[str | None]:
    """The column that each name stands for, or None. An exact match wins over a loose one."""
    exact = {column.name.lower(): column.name for column in dataset.table_columns}
    found = [exact.get(name.strip().lower()) for name in names]
    taken = set(found)
    loose: dict[str, str | None] = {}
    for column in exact.values():
        if column not in taken:
            loose[loosely(column)] = None if loosely(column) in loose else column
    return [column or loose.get(loosely(name)) for name, column in zip(names, found, strict=True)]


def bind_names(names: Sequence[str], dataset: Dataset, supplied: Collection[str]) -> list[str | None]:
    """As `match_names`, refusing to lose or invent a column. `supplied` columns may be absent."""
    columns = match_names(names, dataset)
    faults = []
    if missing := [c.name for c in dataset.table_columns if c.name not in columns and c.name not in supplied]:
        faults.append(f"there is no column {listed(missing)}")
        if partition := next((key.name for key in dataset.upload_keys if key.name in missing), None):
            faults.append(f"an upload can give a partition's value with --partition {partition}=VALUE")
    extra = [shown(name) for name, column in zip(names, columns, strict=True) if not column and name.strip()]
    if extra and (missing or dataset.extra_columns == "reject"):
        advice = "" if missing else "; add it to `columns`, or set `extra_columns: ignore`"
        faults.append(f"{dataset.ref} has no column {listed(extra)}{advice}")
    if repeated := sorted({column for column in columns if column and columns.count(column) > 1}):
        faults.append(f"more than one column stands for {listed(repeated)}")
    if faults:
        raise BadFile("; ".join(faults))
    return columns
