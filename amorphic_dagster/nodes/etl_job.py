"""The `etl_job` node: runs a job's SQL or script, and has what it did committed."""

import sys
from collections import deque
from pathlib import Path

from amorphic_dagster.errors import TerminalError, listed
from amorphic_dagster.formats.typed_rows import save_rows
from amorphic_dagster.lake.ledger import leases
from amorphic_dagster.lake.ledger.progress import Progress
from amorphic_dagster.lake.query import run_query
from amorphic_dagster.nodes.context import NodeContext, NodeResult
from amorphic_dagster.nodes.job_commit import JobCommit
from amorphic_dagster.nodes.settings_keys import settings_key
from amorphic_dagster.scripting.exchange import Briefing, Journal, Read, Write
from amorphic_dagster.spec.job import Job
from amorphic_dagster.spec.nodes.base import Flow
from amorphic_dagster.spec.nodes.jobs import EtlJobNode

LINES_IN_ERROR = 5


def run(node: EtlJobNode, context: NodeContext) -> NodeResult:
    lake, project = context.lake, context.lake.project
    job, flow = project.jobs[node.resource], project.flow(context.run.workflow, node)
    arguments = context.properties.fill(job.arguments | node.arguments)

    def say_waiting() -> None:
        context.run.log.info(f"{node.name}: waiting for another run of the job '{job.name}'")

    with leases.hold(lake.ledger, str(flow.producer), say_waiting) as lease, lake.scratch() as folder:
        if context.run.full_refresh and not context.run.accept_missing_inputs:
            _refuse_missing_inputs(context, flow)
        journal = (_run_sql if job.type == "sql" else _run_script)(context, job, flow, arguments, folder)
        return JobCommit(context, job.name, job.write_mode, flow, journal, lease, settings_key(project, node)).commit()


def _refuse_missing_inputs(context: NodeContext, flow: Flow) -> None:
    with context.lake.ledger.read() as connection:
        read = [
            item.version
            for d in flow.reads
            for item in Progress(connection, str(flow.producer), d.key).in_state("done")
        ]
    if gone := [version.label for version in read if version.retired in ("deleted", "expired")]:
        raise TerminalError(
            f"a full refresh would lose what this job made from files that are gone: {listed(gone)}. "
            "Add --yes to go ahead"
        )


def _run_sql(context: NodeContext, job: Job, flow: Flow, arguments: dict[str, str], folder: Path) -> Journal:
    def parameter(name: str) -> str:
        given = next((key for key in arguments if key.lower() == name.lower()), None)
        return arguments[given] if given else context.properties.get(name)

    sql = context.lake.project.script(job).read_text(encoding="utf-8-sig")
    with run_query(context.lake, sql, flow.reads, parameter) as answer:
        rows = save_rows(answer.batches(), folder / "rows")
    reads = [Read(table.dataset.key, False, [version.id for version in table.versions]) for table in answer.tables]
    return Journal(reads, [Write(flow.writes[0].key, str(folder / "rows"), rows=rows)])


def _run_script(context: NodeContext, job: Job, flow: Flow, arguments: dict[str, str], folder: Path) -> Journal:
    project, properties = context.lake.project, context.properties
    briefing = Briefing(
        project=str(project.root),
        storage=context.lake.storage.root,
        ledger=context.lake.ledger_url,
        job=job.name,
        producer=str(flow.producer),
        arguments=arguments,
        properties=properties.values(),
        full_refresh=context.run.full_refresh,
    )
    briefing.save(folder)
    last_lines: deque[str] = deque(maxlen=LINES_IN_ERROR)

    def on_line(line: str) -> None:
        last_lines.append(line[-500:])
        print(properties.without_secrets(line), file=sys.stderr, flush=True)

    code = context.run.launcher.run(project.script(job), folder, on_line)
    journal = Journal.load(folder)
    if code:
        ending = f"was killed by signal {-code}" if code < 0 else f"exited with {code}"
        raise TerminalError(journal.error or "\n".join([f"{job.script} {ending}", *last_lines]))
    return journal
