"""The `textract` node."""

from amorphic_dagster.lake.ledger.files import Version
from amorphic_dagster.nodes.context import NodeContext, NodeResult
from amorphic_dagster.nodes.file_runner import run_per_file
from amorphic_dagster.nodes.file_tasks import FileTask
from amorphic_dagster.services.textract import Document, Textract, document_text
from amorphic_dagster.spec.nodes.documents import TextractNode


def run(node: TextractNode, context: NodeContext) -> NodeResult:
    service: Textract = context.run.services["textract"]
    return run_per_file(
        node, context, FileTask(service.engine, lambda file: service.analyze(file, node.features, "en"), _outputs)
    )


def _outputs(version: Version, document: Document) -> dict[str, bytes]:
    return {f"{version.name}-text.txt": document_text(document).encode(errors="replace")}
