"""Jobs, and the nodes around them."""

from amorphic_dagster.spec.cross_checks.checker import Checker, Rule
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.dataset_reading import TABULAR_TYPES
from amorphic_dagster.spec.job import Job, job_producer
from amorphic_dagster.spec.nodes.jobs import EtlJobNode, FileLoadValidationNode
from amorphic_dagster.spec.workflow import Workflow
from amorphic_dagster.spec.write_rules import Reading


def _jobs_fit_their_datasets(check: Checker) -> None:
    for job in check.project.jobs.values():
        if not check.project.script(job).is_file():
            check.report(job, ("script",), f"there is no file '{job.script}' beside this definition")
        reads, writes = check.datasets(job, "reads"), check.datasets(job, "writes")
        for target in writes:
            if target in reads:
                check.report(job, ("writes",), f"{target.ref} is both a source and a target of this job")
            if job.type == "sql":
                _sql_job_fits(check, job, target)


def _sql_job_fits(check: Checker, job: Job, target: Dataset) -> None:
    if target.file_type not in TABULAR_TYPES:
        check.report(job, ("writes",), f"a SQL job writes rows, and {target.ref} holds {target.file_type} files")
    reading = Reading.ALL if job.reads else Reading.NOTHING
    check.write(job, "writes", f"the job '{job.name}'", reading, job.write_mode, target)


def _job_nodes_keep_their_progress_apart(check: Checker) -> None:
    first_use: dict[str, tuple[Workflow, dict[str, str]]] = {}
    for workflow, node in check.project.nodes():
        if not isinstance(node, EtlJobNode):
            continue
        check.known(node, "resource", "job", list(check.project.jobs))
        job = check.project.jobs.get(node.resource)
        if job is None or not job.reads:
            continue
        arguments = job.arguments | node.arguments
        other, other_arguments = first_use.setdefault(job_producer(job.name, node.id), (workflow, arguments))
        if arguments != other_arguments:
            check.report(
                node,
                ("arguments",),
                f"a node of '{other.name}' runs the job '{job.name}' with other arguments, and the two would share "
                "progress and output; give each node its own `id`",
            )


def _validation_follows_a_job(check: Checker) -> None:
    for workflow, node in check.nodes(FileLoadValidationNode):
        parents = workflow.parents(node.name)
        if not parents or any(other.name in parents and other.type != "etl_job" for other in workflow.nodes):
            check.report(node, ("type",), "a file_load_validation node must follow an etl_job node, and nothing else")


RULES: tuple[Rule, ...] = (
    _jobs_fit_their_datasets,
    _job_nodes_keep_their_progress_apart,
    _validation_follows_a_job,
)
