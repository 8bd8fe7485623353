"""What identifies a record: `primary_key`, or else the target's record keys, or else its column `id`."""

from amorphic_dagster.errors import UsageError
from amorphic_dagster.formats.headers import loosely, match_names
from amorphic_dagster.sources.api.replies import Record, as_text, at
from amorphic_dagster.spec.dataset import Column, Dataset
from amorphic_dagster.spec.datasources.api import ApiSource

Key = tuple[str, ...]


class RecordKeys:
    def __init__(self, source: ApiSource, target: Dataset) -> None:
        self._source, self._target = source, target
        self.is_stated = bool(source.primary_key)
        wanted = [loosely(name) for name in target.record_keys] or ["id"]
        self._implied = [column for column in target.table_columns if loosely(column.name) in wanted]
        self._paths: dict[tuple[str, ...], tuple[str, ...]] = {}  # by the keys of a record
        self.names = source.primary_key or tuple(column.name for column in self._implied)

    def of(self, record: Record) -> Key | None:
        """None if nothing identifies it."""
        values = [at(record, path) for path in self._source.primary_key or self._implied_paths(record)]
        key = tuple("false" if value is False else as_text(value) for value in values)
        return key if key and (self.is_stated or all(key)) else None

    def _implied_paths(self, record: Record) -> tuple[str, ...]:
        fields = self._source.fields
        if self._implied and (keys := tuple(fields or record)) not in self._paths:
            by_column = dict(zip(match_names(keys, self._target), keys, strict=True))
            found = [by_column[column.name] for column in self._implied if column.name in by_column]
            self._paths[keys] = tuple(fields.get(key, key) for key in found) if len(found) == len(self._implied) else ()
        return self._paths[keys] if self._implied else ()

    def columns(self) -> list[Column]:
        source, target = self._source, self._target
        if not self.is_stated:
            return self._implied
        renamed = {path: name for name, path in source.fields.items()}
        names = match_names([renamed.get(path, "") if renamed else path for path in source.primary_key], target)
        if None in names:
            raise UsageError(
                f"{target.ref} has no column for `primary_key`, so a changed record could not be told from a new one; "
                "add it to `columns`, or set `write_mode: append` to keep every state of a record"
            )
        return [next(column for column in target.table_columns if column.name == name) for name in names]
