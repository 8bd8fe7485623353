"""The errors that only show between definitions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from amorphic_dagster.errors import UsageError, suggest
from amorphic_dagster.spec.dataset import TABULAR_TYPES, Dataset
from amorphic_dagster.spec.job import Job, WriteMode, job_producer
from amorphic_dagster.spec.model import Model
from amorphic_dagster.spec.nodes import EtlJobNode, FileLoadValidationNode, FileNode, Node
from amorphic_dagster.spec.problems import KeyPath, Problem
from amorphic_dagster.spec.project import Project
from amorphic_dagster.spec.workflow import Workflow
from amorphic_dagster.spec.write_rules import Reading, write_effect


@dataclass
class Checker:
    project: Project
    broken: set[str]
    problems: list[Problem] = field(default_factory=list)

    def report(self, definition: Model, where: KeyPath, message: str) -> None:
        self.problems.append(self.project.problem(definition, where, message))

    def dataset(self, definition: Model, where: KeyPath, reference: str) -> Dataset | None:
        try:
            return self.project.dataset(reference)
        except UsageError as error:
            if not {reference, reference.lower()} & self.broken:
                self.report(definition, where, str(error))
            return None

    def datasets(self, definition: Model, name: str) -> list[Dataset]:
        references = enumerate(getattr(definition, name))
        return [found for place, ref in references if (found := self.dataset(definition, (name, place), ref))]

    def known(self, definition: Model, name: str, kind: str, names: list[str]) -> None:
        reference = getattr(definition, name)
        if reference not in names and reference not in self.broken:
            self.report(definition, (name,), f"'{reference}' is not a {kind}; {suggest(reference, names)}")

    def write(
        self, definition: Model, where: str, writer: str, reading: Reading, mode: WriteMode | None, target: Dataset
    ) -> None:
        try:
            write_effect(writer, reading, mode, target)
        except UsageError as error:
            self.report(definition, ("write_mode" if mode else where,), str(error))

    def nodes(self, kind: type[Node]) -> Iterator[tuple[Workflow, Node]]:
        return ((workflow, node) for workflow, node in self.project.nodes() if isinstance(node, kind))


def _names_are_unambiguous(check: Checker) -> None:
    project = check.project
    for name in project.workflows.keys() & project.jobs.keys():
        check.report(
            project.workflows[name], ("name",), f"a job is also named '{name}'; `run` could not tell them apart"
        )
    for name, schedule in project.schedules.items():
        if schedule.run != name and (name in project.workflows or name in project.jobs):
            check.report(schedule, ("name",), f"a workflow or job is also named '{name}'")
    for dataset in project.datasets.values():
        if dataset.id and (other := project.dataset(dataset.id)) is not dataset:
            check.report(dataset, ("id",), f"'{dataset.id}' also refers to {other.ref}")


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


def _file_nodes_fit_their_datasets(check: Checker) -> None:
    producers: set[str] = set()
    for workflow, node in check.project.nodes():
        if not isinstance(node, FileNode):
            continue
        source, target = check.dataset(node, ("source",), node.source), check.dataset(node, ("target",), node.target)
        if source and source.file_type not in (*node.READS, "others"):
            readable = ", ".join(node.READS)
            check.report(node, ("source",), f"{node.type} cannot read {source.file_type} files; it reads {readable}")
        if source and source is target:
            check.report(node, ("target",), f"{source.ref} is both the source and the target of this node")
        elif target:
            _target_takes_the_outputs(check, node, source, target)
        if source and target:
            if (producer := node.producer(workflow.name, source.key, target.key)) in producers:
                check.report(node, ("id",), "another node has this id or name, and the same source and target")
            producers.add(producer)


def _target_takes_the_outputs(check: Checker, node: FileNode, source: Dataset | None, target: Dataset) -> None:
    written = node.output_types()
    if target.file_type != "others" and written != {target.file_type}:
        fitting = "others" if len(written) > 1 else f"{min(written)} or others"
        message = f"this node writes {' and '.join(sorted(written))} files; give {target.ref} the file_type {fitting}"
        check.report(node, ("target",), message)
    reading = Reading.ALL if node.mode == "all" else Reading.NEW
    if node.write_mode == "append":
        check.report(node, ("write_mode",), "a file's output always replaces the earlier one; remove `write_mode`")
    elif reading is Reading.NEW:
        check.write(node, "target", f"a node with `mode: {node.mode}`", reading, node.write_mode, target)
    inherited = {key.name.lower() for key in source.upload_keys} if source else None
    for key in target.upload_keys:
        if inherited is not None and key.name.lower() not in inherited:
            check.report(node, ("target",), f"{target.ref} is partitioned by '{key.name}', and the source is not")


def _schedules_name_what_exists(check: Checker) -> None:
    for schedule in check.project.schedules.values():
        check.known(schedule, "run", "workflow or job", [*check.project.workflows, *check.project.jobs])
        check.datasets(schedule, "on_new_files")


RULES: tuple[Callable[[Checker], None], ...] = (
    _names_are_unambiguous,
    _jobs_fit_their_datasets,
    _job_nodes_keep_their_progress_apart,
    _validation_follows_a_job,
    _file_nodes_fit_their_datasets,
    _schedules_name_what_exists,
)


def cross_check(project: Project, broken: set[str]) -> list[Problem]:
    checker = Checker(project, broken)
    for rule in RULES:
        rule(checker)
    return checker.problems
