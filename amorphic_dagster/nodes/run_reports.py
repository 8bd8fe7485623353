"""The mail that a schedule's run owes once it has ended: alerts that it never sent, and the schedule's notice."""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from amorphic_dagster.errors import AmorphicError
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger.outcomes import Outcome, outcomes_of
from amorphic_dagster.nodes.email import already_reached
from amorphic_dagster.nodes.mail_text import fill_mail, with_note
from amorphic_dagster.nodes.properties import Properties
from amorphic_dagster.services.mail.messages import Mail
from amorphic_dagster.spec.nodes.mail import EmailNode
from amorphic_dagster.spec.project import Project
from amorphic_dagster.spec.schedule import Schedule
from amorphic_dagster.spec.workflow import Workflow


@dataclass(frozen=True)
class EndedRun:
    schedule: Schedule
    ids: list[str]  # its own, then those of the runs that it resumes
    properties: Mapping[str, str]  # as launched
    failure: str | None  # the orchestrator's reason


def mails_owed(project: Project, open_lake: Callable[[], Lake], run: EndedRun, log: logging.Logger) -> dict[str, Mail]:
    """By a label that stays the same from one call to the next. Nobody is in two of them."""
    schedule, workflow = run.schedule, project.workflow_for(run.schedule.run)
    to = schedule.notify_on_failure if run.failure else schedule.notify_on_success
    nodes = [node for node in workflow.nodes if isinstance(node, EmailNode)] if run.failure else []
    if not to and not nodes:
        return {}
    try:
        with open_lake() as lake:
            with lake.ledger.read() as connection:
                outcomes = {outcome.node: outcome for outcome in outcomes_of(connection, run.ids)}
            reached = {node.name: already_reached(lake, run.ids, node.name) for node in nodes}
    except Exception as error:  # whatever it is, it may be why the run failed
        log.warning(f"The mail about run {run.ids[0]} goes without what the ledger knows: {error}")
        outcomes, reached = {}, {}
    properties = _properties(project, workflow, run, outcomes)
    notice = _notice(run, workflow, outcomes, properties)
    owed: dict[str, Mail] = {}
    for place, node in enumerate(nodes):
        if _is_lost_alert(workflow, node, outcomes):
            try:
                owed[f"alert{place}"] = _alert(workflow, node, properties, notice).without(reached.get(node.name, ()))
            except AmorphicError as error:
                log.error(f"The alert {node.name} of run {run.ids[0]} cannot be sent: {error}")
    return dict(_once_each(owed | {"notice": replace(notice, to=to)}))


def _is_undecided(outcomes: Mapping[str, Outcome], node: str) -> bool:
    return node not in outcomes or outcomes[node].status == "started"


def _is_lost_alert(workflow: Workflow, node: EmailNode, outcomes: Mapping[str, Outcome]) -> bool:
    """A mail that has not gone out, behind the failure of a node that failed or was never decided."""

    def is_open(name: str) -> bool:
        return _is_undecided(outcomes, name) or outcomes[name].failed

    path = workflow.ancestors(node.name) | {node.name}
    return is_open(node.name) and any(
        edge.kind == "failure" and edge.child in path and is_open(edge.parent) for edge in workflow.edges
    )


def _properties(project: Project, workflow: Workflow, run: EndedRun, outcomes: Mapping[str, Outcome]) -> Properties:
    given = {name: value for outcome in outcomes.values() for name, value in outcome.properties.items()}
    given |= {
        "pipeline_execution_id": run.ids[0],
        "workflow": workflow.name,
        "run_url": f"{project.settings.ui_url.rstrip('/')}/runs/{run.ids[0]}",
    }
    if run.failure:
        failed = [outcome for outcome in outcomes.values() if outcome.failed]
        errors = [f"{outcome.node}: {outcome.message}" for outcome in failed]
        undecided = [node.name for node in workflow.nodes if _is_undecided(outcomes, node.name)]
        if undecided or not failed:
            errors.append(run.failure)
        stopped_at = [name for name in undecided if not set(workflow.parents(name)).intersection(undecided)]
        given |= {"failed_nodes": ", ".join([o.node for o in failed] or stopped_at), "error": "\n".join(errors)}
    return Properties({**workflow.properties, **run.properties}, given, forgiving=True)


def _notice(run: EndedRun, workflow: Workflow, outcomes: Mapping[str, Outcome], properties: Properties) -> Mail:
    ending = "failed" if run.failure else "succeeded"
    statuses = (
        f"{node.name}: {'did not finish' if _is_undecided(outcomes, node.name) else outcomes[node.name].status}"
        for node in workflow.nodes
    )
    paragraphs = [
        f"The run of {workflow.name} for the schedule {run.schedule.name} {ending}.",
        *([properties.get("error")] if run.failure else []),
        "\n".join(statuses),
        f"Run {run.ids[0]}\n{properties.get('run_url')}",
    ]
    return Mail((), f"Schedule {run.schedule.name} {ending}", "\n\n".join(paragraphs))


def _alert(workflow: Workflow, node: EmailNode, properties: Properties, notice: Mail) -> Mail:
    mail = fill_mail(node, workflow, properties)
    if any(edge.kind == "failure" for edge in workflow.edges_into(node.name)):
        return with_note(mail, notice.body)
    # Its own words may tell of a repair that never ran.
    return replace(notice, to=mail.to, cc=mail.cc, bcc=mail.bcc)


def _once_each(mails: Mapping[str, Mail]) -> Iterator[tuple[str, Mail]]:
    told: set[str] = set()
    for label, whole in mails.items():
        if (mail := whole.without(told)).mailboxes:
            told.update(mail.mailboxes)
            yield label, mail
