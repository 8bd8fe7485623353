"""Brings warehouse tables up to date, and copies them to the lake's storage."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from amorphic_dagster.errors import AmorphicError, TransientError, UsageError, counted, listed
from amorphic_dagster.lake.catalog.lineage import classified_origins
from amorphic_dagster.lake.ledger.files import Version
from amorphic_dagster.lake.results import store_json
from amorphic_dagster.nodes.context import NodeContext, NodeResult
from amorphic_dagster.nodes.estimates import Estimate
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.nodes.sync import SyncToS3Node
from amorphic_dagster.targets import publishing, warehouse
from amorphic_dagster.targets.warehouse.exporting import Exporter


def run(node: SyncToS3Node, context: NodeContext) -> NodeResult:
    lake, datasets = context.lake, _chosen(node, context)
    exporter = Exporter(lake, node.is_parallel_copy_enabled)
    # In this thread, where a timeout reaches it. A table that is behind is not exported as if it were current.
    behind = {d.key: publishing.publish(lake, d, warehouse.publishers(lake.project, d)[0]) for d in datasets}

    def sync(dataset: Dataset) -> dict[str, Any]:
        try:
            if behind[dataset.key]:
                raise TransientError(f"the warehouse is behind: {behind[dataset.key]}")
            export = exporter.export(dataset)
        except (AmorphicError, OSError) as error:
            context.output("err", f"{dataset.ref}: {error}")
            told = "the data is classified; see the run's log" if classified_origins(lake.project, dataset) else error
            return {"dataset": dataset.ref, "status": "failed", "error": str(told)}
        rows = sum(part.rows for part in export.parts)
        context.output("out", f"{dataset.ref}: {counted(rows, 'row')} in {counted(len(export.parts), 'file')}")
        return {
            "dataset": dataset.ref,
            "status": "completed",
            "rows": rows,
            "manifest": lake.storage.address(export.manifest),
            "files": [lake.storage.address(part.location) for part in export.parts],
        }

    with ThreadPoolExecutor(node.concurrency_factor, "sync") as pool:
        try:
            entries = list(pool.map(sync, datasets))
        except BaseException:
            exporter.stop()
            raise
    manifest = store_json(lake, "manifests", entries)
    lake.storage.sync()
    errors = [f"{entry['dataset']}: {entry['error']}" for entry in entries if "error" in entry]
    done, rows = len(entries) - len(errors), sum(entry.get("rows", 0) for entry in entries)
    values = {
        "datasets_synced": done,
        "datasets_failed": len(errors),
        "rows_synced": rows,
        "output_manifest_file": lake.storage.address(manifest),
    }
    properties = {f"{node.name}.{name}": str(value) for name, value in values.items()}
    message = f"{counted(done, 'dataset')} synced, with {counted(rows, 'row')}"
    if not errors:
        return NodeResult(message, properties)
    message += f"; {len(errors):,} failed: {listed(errors, 10, '; ')}"
    if not done and node.retries:
        raise TransientError(message)  # only an error is tried again
    return NodeResult(message, properties, "partial" if done else "failure")


def _chosen(node: SyncToS3Node, context: NodeContext) -> list[Dataset]:
    """The Launchpad can name datasets that `check` never saw."""
    project = context.lake.project
    for name in node.select_datasets:
        if not (dataset := project.dataset(node.reference(project, name))).in_warehouse:
            raise UsageError(f"{dataset.ref} is not in the warehouse")
    if not (datasets := node.datasets(project)):
        raise UsageError(f"the domain {node.domain} has no dataset in the warehouse")
    return datasets


def estimate(node: SyncToS3Node, context: NodeContext, files: list[Version]) -> Estimate:
    return Estimate(note=f"exports all of {listed(dataset.ref for dataset in node.datasets(context.lake.project))}")
