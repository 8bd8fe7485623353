"""Tells Dagster what the ledger knows: materializations, partitions and checks."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from amorphic_dagster.defs import partitions
from amorphic_dagster.defs.column_lineage import column_lineage
from amorphic_dagster.defs.names import asset_key
from amorphic_dagster.errors import AmorphicError
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger import files
from amorphic_dagster.lake.ledger.changes import Change
from amorphic_dagster.lake.query import run_query
from amorphic_dagster.lake.tables import quoted
from amorphic_dagster.planning.health import Health, health
from amorphic_dagster.spec.dataset import Dataset

PREVIEW_ROWS = 10
PREVIEW_CHARACTERS = 200


@dataclass
class Report:
    partitions: dict[str, list[str]] = field(default_factory=dict)  # dynamic ones, to register before the events
    materializations: list[dg.AssetMaterialization] = field(default_factory=list)
    checks: list[dg.AssetCheckEvaluation] = field(default_factory=list)

    def log(self, context: dg.OpExecutionContext) -> None:
        for name, keys in self.partitions.items():
            context.instance.add_dynamic_partitions(name, keys)
        for event in (*self.materializations, *self.checks):
            context.log_event(event)  # type: ignore[arg-type]


def report(lake: Lake, changes: Iterable[Change], also_check: Iterable[Dataset] = ()) -> Report:
    project, found = lake.project, Report()
    altered: dict[str, set[str]] = defaultdict(set)
    to_check = {dataset.key: dataset for dataset in also_check}
    for change in changes:
        if change.dataset in project.datasets:
            to_check[change.dataset] = project.datasets[change.dataset]
            if change.alters_content:
                altered[change.dataset].add(change.version_id)
    for key, version_ids in altered.items():
        dataset = project.datasets[key]
        with lake.ledger.read() as connection:
            keys = partitions.touched(connection, project, dataset, version_ids)
        if dataset.partition_keys:
            found.partitions[partitions.dynamic_name(dataset)] = keys
        metadata = dataset_metadata(lake, dataset)
        for partition in keys or [None]:  # type: ignore[list-item]
            found.materializations.append(
                dg.AssetMaterialization(asset_key(dataset), metadata=metadata, partition=partition)
            )
    with lake.ledger.read() as connection:
        for dataset in to_check.values():
            found.checks += (
                dg.AssetCheckEvaluation(asset_key=asset_key(dataset), **check_fields(item))
                for item in health(connection, project, dataset)
            )
    return found


def check_fields(item: Health) -> dict[str, Any]:
    return {
        "check_name": item.check,
        "passed": not item.faults,
        "severity": dg.AssetCheckSeverity.WARN if item.is_warning else dg.AssetCheckSeverity.ERROR,
        "description": item.description,
        "metadata": {"faults": dg.MetadataValue.int(len(item.faults))},
    }


def dataset_metadata(lake: Lake, dataset: Dataset) -> dict[str, Any]:
    with lake.ledger.read() as connection:
        totals = files.totals(connection, dataset.key)
    metadata: dict[str, Any] = {"files": totals.files, "bytes": totals.size} | column_lineage(lake.project, dataset)
    if dataset.columns:
        metadata["dagster/row_count"] = totals.rows
    table = f"{quoted(dataset.domain)}.{quoted(dataset.name)}"
    try:
        if dataset.update == "latest_record":
            with run_query(lake, f"SELECT count(*) FROM {table}", [dataset]) as answer:
                metadata["dagster/row_count"] = next(answer.rows())[0]
        if not dataset.classifications:
            with run_query(lake, f"SELECT * FROM {table} LIMIT {PREVIEW_ROWS}", [dataset]) as answer:
                rows = [dict(zip(answer.names, map(_cell, row), strict=True)) for row in answer.rows()]
                schema = dg.TableSchema([dg.TableColumn(name) for name in answer.names])
            metadata["preview"] = dg.MetadataValue.table([dg.TableRecord(row) for row in rows], schema)
    except AmorphicError as error:
        metadata["preview"] = dg.MetadataValue.text(str(error))
    return metadata


def _cell(value: object) -> str | None:
    return None if value is None else str(value)[:PREVIEW_CHARACTERS]
