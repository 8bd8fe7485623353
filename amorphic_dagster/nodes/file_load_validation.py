"""The `file_load_validation` node."""

from collections import Counter

from amorphic_dagster.errors import counted, listed
from amorphic_dagster.lake.ledger import changes, files
from amorphic_dagster.lake.ledger.commits import ADDED, Author
from amorphic_dagster.lake.results import store_json
from amorphic_dagster.nodes.context import NodeContext, NodeResult
from amorphic_dagster.spec.nodes.jobs import FileLoadValidationNode

# What became of a file when it was written, whatever another run has done to it since.
_STATUS = {ADDED: "completed", "failed": "failed", "pending": "pending"}


def run(node: FileLoadValidationNode, context: NodeContext) -> NodeResult:
    with context.lake.ledger.read() as connection:
        status = {
            change.version_id: _STATUS[change.kind]
            for job in context.parents
            for change in changes.made_by(connection, Author(job.ran_in, job.node))
            if change.kind in _STATUS
        }
        written = files.by_ids(connection, status)
    manifest = [
        {
            "dataset": version.dataset,
            "name": version.label,
            "status": status[version.id],
            "rows": version.rows,
            "size": version.size,
            "error": version.error,
            "location": context.lake.storage.address(version.location),
        }
        for version in written
    ]
    location = store_json(context.lake, "manifests", manifest)
    context.lake.storage.sync()
    counts = Counter(status.values())
    properties = {
        "total_number_of_files": len(written),
        **{f"number_of_{kind}_files": counts[kind] for kind in ("completed", "processing", "pending", "failed")},
        "output_manifest_file": context.lake.storage.address(location),
    }
    named = {f"{node.name}.{name}": str(value) for name, value in properties.items()}
    if unusable := [f"{v.label}: {v.error}" for v in written if status[v.id] != "completed"]:
        return NodeResult(
            f"{counted(len(unusable), 'file')} did not load: {listed(unusable, 5, '; ')}", named, "failure"
        )
    return NodeResult(f"{counted(len(written), 'file')} loaded", named)
