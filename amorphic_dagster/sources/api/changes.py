"""Keeps a record that has changed from standing twice in an `append` dataset."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack

import pyarrow as pa

from amorphic_dagster.errors import TerminalError, UsageError
from amorphic_dagster.formats.headers import match_names
from amorphic_dagster.sources.api.replies import Record, as_text, at
from amorphic_dagster.sources.jdbc.keys import KeyFile, loaded_rows
from amorphic_dagster.sources.load import Load
from amorphic_dagster.spec.dataset import Column, Dataset
from amorphic_dagster.spec.datasources.api import ApiSource


def refusing_changes(records: Iterable[Record], source: ApiSource, load: Load) -> Iterator[Record]:
    """Passes the records on, and raises at the latest after the last."""
    columns, keys = _key_columns(source, load.target), set[tuple[str, ...]]()
    for record in records:
        if (key := tuple(as_text(at(record, path)) for path in source.primary_key)) in keys:
            raise _changed(", ".join(map("{} = {}".format, source.primary_key, key)), load.target)
        keys.add(key)
        yield record
    if keys and load.position:
        with ExitStack() as stack:
            new = KeyFile(load, "new keys", columns, stack)
            new.add([pa.array(values, pa.string()) for values in zip(*keys, strict=True)])
        with loaded_rows(load) as loaded:
            if repeat := loaded.first_repeat(new, columns):
                raise _changed(repeat, load.target)


def _key_columns(source: ApiSource, target: Dataset) -> list[Column]:
    renamed = {path: name for name, path in source.fields.items()}
    names = match_names([renamed.get(path, "") if renamed else path for path in source.primary_key], target)
    if None in names:
        raise UsageError(
            f"{target.ref} has no column for `primary_key`, so a changed record could not be told from a new one; "
            "add it to `columns`, or set `write_mode: append` to keep every state of a record"
        )
    return [next(column for column in target.table_columns if column.name == name) for name in names]


def _changed(key: str, target: Dataset) -> TerminalError:
    return TerminalError(
        f"nothing was committed, because the record with {key} has changed, and {target.ref} would hold it twice. "
        "Give the dataset `update: latest_record`, or to keep every state, the datasource `write_mode: append`"
    )
