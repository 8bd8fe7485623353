"""Stores what a per-file node made from one file."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.parquet as pq

from amorphic_dagster.errors import BadFile, TransientError
from amorphic_dagster.formats.findings import findings_table
from amorphic_dagster.formats.typed_rows import save_rows
from amorphic_dagster.lake.file_names import Identity, checked_name
from amorphic_dagster.lake.ledger.commits import Staged
from amorphic_dagster.lake.ledger.files import Version
from amorphic_dagster.lake.staging import Stager
from amorphic_dagster.lake.storage import storage_errors
from amorphic_dagster.nodes.file_tasks import Output


def stage_outputs(stager: Stager, source: Version, outputs: Mapping[str, bytes | Output]) -> list[Staged]:
    """All of a file's outputs, or none."""
    staged: list[Staged] = []
    for name, output in outputs.items():
        staged.append(
            _stage(stager, source, checked_name(name), output if isinstance(output, Output) else Output(output))
        )
        if (version := staged[-1].version).status == "completed":
            continue
        stager.lake.storage.discard(*(place for item in staged for place in item.version.locations))
        if version.status == "pending":
            raise TransientError(f"its output {name} could not be checked yet: {version.error}")
        raise BadFile(f"its output {name} was rejected by {stager.dataset.ref}: {version.error}")
    return staged


def _stage(stager: Stager, source: Version, name: str, output: Output) -> Staged:
    lake, target = stager.lake, stager.dataset
    if isinstance(output.content, bytes):
        keys = {key.name.lower() for key in target.partition_keys}
        partition = {key: value for key, value in source.partition_values.items() if key in keys}
        staged = stager.content(Identity(name, partition), output.content)
    else:
        with lake.scratch() as folder, storage_errors("write a scratch file"):
            rows = output.content
            save_rows(rows.to_reader() if isinstance(rows, pa.Table) else rows, folder / "rows")
            staged = stager.rows(name, folder / "rows")
    if not output.findings:
        return staged
    location = lake.new_table_location(target)
    with lake.scratch() as folder, storage_errors("write a scratch file"):
        pq.write_table(findings_table(output.findings, output.source_file or source.label), folder / "findings")
        lake.storage.put(folder / "findings", location)
    return staged.but(findings_location=location)
