"""Who may start a workflow, and see what its runs said."""

from collections.abc import Iterator

from amorphic_dagster.lake.access.session import Session
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.dataset_access import Level
from amorphic_dagster.spec.nesting import places
from amorphic_dagster.spec.nodes.jobs import EtlJobNode
from amorphic_dagster.spec.nodes.mail import EmailNode
from amorphic_dagster.spec.workflow import Workflow


def may_run(session: Session, workflow: Workflow) -> bool:
    return next(_lacks(session, workflow), None) is None


def require_run(session: Session, name: str, action: str) -> None:
    """A run can put all that it reads into what it writes and into its logs, so the user must have all of that."""
    for dataset, need in _lacks(session, session.project.workflow_for(name)):
        what = dataset.ref if session.rights(dataset).level else "a dataset that they cannot see"
        session.refuse(action, f"'{name}' takes {need} {what}", dataset)


def _lacks(session: Session, workflow: Workflow) -> Iterator[tuple[Dataset, str]]:
    project, policy = session.project, session.policy
    for place in places(project, workflow) if session.user else ():
        node, flow = place.node, project.flow(place.workflow, place.node)
        job = project.jobs[node.resource] if isinstance(node, EtlJobNode) else None
        runner = policy.user(job.run_as) if job and job.run_as else None
        for dataset in (*flow.reads, *(_attachable(session, node) if isinstance(node, EmailNode) else ())):
            own = session.rights(dataset)
            if not (own.covers(policy.rights(runner, dataset)) if runner else own.is_whole):
                yield dataset, "every column and file of"
        yield from ((d, "Editor access to") for d in flow.writes if session.rights(d).level < Level.editor)


def _attachable(session: Session, node: EmailNode) -> Iterator[Dataset]:
    """A reference that is a property can be set to name any dataset."""
    for name in (text.partition("/")[0] for text in node.attachments):
        found = session.project.find_dataset(name)
        yield from [found] if found else session.project.datasets.values()
