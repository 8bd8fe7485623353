"""Amazon Redshift, over PostgreSQL's protocol. Rows go in by COPY from a manifest, and out by UNLOAD."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from amorphic_dagster.errors import SetupError, TerminalError
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.storage import S3
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.templates import fill
from amorphic_dagster.targets.warehouse.parts import Part, discard_parts, store_manifest, store_parts
from amorphic_dagster.targets.warehouse.postgres import COLUMNS, PostgresSession
from amorphic_dagster.targets.warehouse.session import Batches, Place

_COPIED = "_amorphic_copied"
_ROLE = r"arn:aws[\w-]*:iam::\d+:role/[\w+=,.@/-]+"
_STYLES = {0: "even", 1: "key", 8: "all"}  # the others are kinds of AUTO
# Redshift's Parquet has no time of day and no zone, so these travel as text, and as UTC.
_IN_PARQUET = {
    "time without time zone": "varchar(32)",
    "time with time zone": "varchar(32)",
    "timestamp with time zone": "timestamp",
}


def _literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


class RedshiftSession(PostgresSession):
    SETTINGS = ("timezone TO 'UTC'", "datestyle TO 'ISO, YMD'", "extra_float_digits TO 2")
    sorts_by_itself = True
    rows_per_fetch = 1000  # the most that a cluster of one node allows

    def __init__(self, connection: Any, place: Place, lake: Lake) -> None:
        super().__init__(connection, place)
        self.lake = lake

    def lock(self) -> None:
        """Redshift's only lock would shut readers out. Of two writers that overlap, it aborts one."""

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        with self.transaction():
            yield

    def has_extras(self) -> bool:
        """Masking policies and grants on columns may be hidden from this user, so columns are never moved."""
        return True

    def table_options(self, dataset: Dataset) -> str:
        sort = f" {dataset.sort_type.upper()} SORTKEY ({self._sort_keys(dataset)})" if dataset.sort_keys else ""
        key = f" DISTKEY ({self.quoted(dataset.dist_key.lower())})" if dataset.dist_key else ""
        return f" DISTSTYLE {dataset.dist_type.upper()}{key}{sort}"

    def _sort_keys(self, dataset: Dataset) -> str:
        return ", ".join(self.quoted(key.lower()) for key in dataset.sort_keys)

    def _layout(self) -> tuple[str, str | None, list[str], bool]:
        """The distribution style and key, the sort keys, and whether those are interleaved."""
        query = f"SELECT c.reldiststyle, a.attname, a.attisdistkey, a.attsortkeyord FROM {COLUMNS}"
        rows = sorted(self.run(query, self.name_parts), key=lambda row: abs(row[3]))
        dist_key = next((name for _, name, is_key, _ in rows if is_key), None)
        sort_keys = [name for _, name, _, order in rows if order]
        return _STYLES.get(rows[0][0], "auto"), dist_key, sort_keys, any(order < 0 for *_, order in rows)

    def _alter(self, changes: list[str], is_interleaved: bool) -> None:
        if changes and is_interleaved:
            raise TerminalError(
                "Redshift cannot change the keys of a table to or from interleaved sort keys; put them back, or run "
                f"`amorphic unpublish {self.place}` and then `amorphic publish`, which makes the table anew"
            )
        for change in changes:
            self.run(f"ALTER TABLE {self.place.sql} ALTER {change}")

    def release(self, columns: list[str]) -> None:
        if columns:
            _, dist_key, sort_keys, is_interleaved = self._layout()
            needed = {"DISTSTYLE EVEN": dist_key in columns, "SORTKEY NONE": set(sort_keys) & set(columns)}
            self._alter([change for change, is_needed in needed.items() if is_needed], is_interleaved)

    def arrange(self, dataset: Dataset) -> None:
        style, dist_key, sort_keys, was_interleaved = self._layout()
        is_interleaved, changes = dataset.sort_type == "interleaved", []
        if dataset.dist_key and (style, dist_key) != ("key", dataset.dist_key.lower()):
            changes.append(f"DISTSTYLE KEY DISTKEY {self.quoted(dataset.dist_key.lower())}")
        elif style != dataset.dist_type:
            changes.append(f"DISTSTYLE {dataset.dist_type.upper()}")
        if (sort_keys, was_interleaved) != ([key.lower() for key in dataset.sort_keys], is_interleaved):
            changes.append(f"COMPOUND SORTKEY ({self._sort_keys(dataset)})" if dataset.sort_keys else "SORTKEY NONE")
        self._alter(changes, was_interleaved or is_interleaved)

    def same_key(self, dataset: Dataset, key: str) -> str:
        """Redshift's `=` takes no notice of trailing blanks."""
        same = super().same_key(dataset, key)
        if not self.columns(dataset)[key].startswith("character"):
            return same
        return f"{same} AND {' = '.join(f'octet_length({side})' for side in same.split(' = '))}"

    @property
    def _authorization(self) -> str:
        role = fill(self.lake.warehouse.iam_role)
        if role != "default" and not re.fullmatch(rf"{_ROLE}(,{_ROLE})*", role):
            raise SetupError("the warehouse's `iam_role` must be `default`, or arn:aws:iam::ACCOUNT:role/NAME")
        return f"IAM_ROLE {role if role == 'default' else _literal(role)}"

    def insert(self, table: str, dataset: Dataset, batches: Batches) -> int:
        """Through a table in the files' own order, as COPY matches Parquet's columns by position."""
        columns, authorization = self.columns(dataset), self._authorization
        with self._staged(batches) as manifest:
            if not manifest:
                return 0
            copied = ", ".join(f"{self.quoted(name)} {_IN_PARQUET.get(kind, kind)}" for name, kind in columns.items())
            self.run(f"CREATE TEMPORARY TABLE {_COPIED} ({copied})")
            self.run(f"COPY {_COPIED} FROM {_literal(manifest)} {authorization} FORMAT AS PARQUET MANIFEST")
        values = ", ".join(f"CAST({self.quoted(name)} AS {kind})" for name, kind in columns.items())
        return self.count_changed(f"INSERT INTO {table} ({self.names(dataset)}) SELECT {values} FROM {_COPIED}")

    @contextmanager
    def _staged(self, batches: Batches) -> Iterator[str | None]:
        """Yields the manifest, if there are rows. What an earlier load left when it was killed goes too."""
        lake = self.lake
        root = fill(lake.warehouse.staging or "").rstrip("/") or lake.storage.root
        if not root.startswith(S3):
            raise SetupError("Redshift loads from S3: put `storage` there, or give the warehouse `staging: s3://...`")
        folder = f"{root}/redshift/{lake.id}/{self.place}"
        try:
            own = f"{folder}/{lake.new_id()}"
            parts = store_parts(lake, map(_as_redshift_reads, batches), own)
            yield store_manifest(lake, parts, f"{own}/manifest") if parts else None
        finally:
            discard_parts(lake, folder)

    def unload(self, dataset: Dataset, folder: str, in_parallel: bool) -> list[Part]:
        columns = ", ".join(
            f"CAST({self.quoted(name)} AS {_IN_PARQUET.get(kind, kind)}) AS {self.quoted(name)}"
            for name, kind in self.columns(dataset).items()
        )
        self.run(
            f"UNLOAD ({_literal(f'SELECT {columns} FROM {self.place.sql}')}) TO {_literal(f'{folder}/')} "
            f"{self._authorization} FORMAT AS PARQUET MANIFEST VERBOSE PARALLEL {'ON' if in_parallel else 'OFF'}"
        )
        entries = json.loads(self.lake.storage.read(f"{folder}/manifest"))["entries"]
        self.lake.storage.discard(f"{folder}/manifest")
        return [Part(entry["url"], entry["meta"]["content_length"], entry["meta"]["record_count"]) for entry in entries]


def _as_redshift_reads(batch: pa.RecordBatch) -> pa.RecordBatch:
    plain = {pa.time64("us"): pa.string(), pa.timestamp("us", "UTC"): pa.timestamp("us")}
    return batch.cast(pa.schema([(field.name, plain.get(field.type, field.type)) for field in batch.schema]))
