"""Which successes a resumed run keeps."""

from collections.abc import Mapping

from amorphic_dagster.lake.ledger import changes
from amorphic_dagster.lake.ledger.outcomes import Outcome
from amorphic_dagster.nodes.context import NodeContext
from amorphic_dagster.spec.model import fingerprint
from amorphic_dagster.spec.nesting import Place
from amorphic_dagster.spec.nodes.base import Node
from amorphic_dagster.spec.nodes.jobs import EtlJobNode, FileLoadValidationNode


def settings_given(context: NodeContext, node: Node, properties: Mapping[str, str]) -> str:
    """A fingerprint of the node's settings, without those that only say when and for how long it runs."""
    run = context.run
    parts = [node.model_dump(mode="json", exclude=set(Node.model_fields), exclude_defaults=True), run.full_refresh]
    if isinstance(node, FileLoadValidationNode):
        parts += [job.ran_in for job in context.parents]
    if isinstance(node, EtlJobNode):
        job = run.lake.project.jobs[node.resource]
        # A script is handed every property. Those that it names are the ones that it can be seen to read.
        script = run.lake.project.script(job)
        source = script.read_text(encoding="utf-8", errors="replace") if job.type != "sql" and script.is_file() else ""
        named = {name: value for name, value in properties.items() if f'"{name}"' in source or f"'{name}'" in source}
        parts += [job.arguments, dict(run.arguments), named]
    return fingerprint(*parts)


def success_to_keep(context: NodeContext, place: Place, history: list[Outcome]) -> Outcome | None:
    """Work on data is repeated if what it was given has changed. Nothing else is, and so no mail."""
    attempts = [outcome for outcome in history if outcome.node == place.path and outcome.status != "skipped"]
    if not context.run.resuming or not attempts or attempts[-1].status != "success":
        return None
    last = attempts[-1]
    flow = context.lake.project.flow(place.workflow, place.node)
    works_on_data = flow.producer or isinstance(place.node, FileLoadValidationNode)
    if works_on_data and last.inputs and last.inputs != context.inputs.fingerprints(last.inputs):
        return None
    # Files from elsewhere wait for the next run.
    callers = {outcome.node.rpartition("/")[0] for outcome in history}
    workers = (outcome for outcome in history if outcome.status != "skipped" and outcome.node not in callers)
    fed_since = any(outcome.seq > last.seq and place.follows(outcome.node) for outcome in workers)
    with context.lake.ledger.read() as connection:
        has_news = fed_since and changes.has_new_files(connection, [dataset.key for dataset in flow.reads], last.seq)
    return None if has_news else last
