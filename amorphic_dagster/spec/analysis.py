"""A dataset with AI services enabled has result datasets, a workflow and a schedule that nobody has to write."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.nodes import NODE_TYPES
from amorphic_dagster.spec.nodes.per_file import FileNode
from amorphic_dagster.spec.problems import Problem
from amorphic_dagster.spec.schedule import Schedule
from amorphic_dagster.spec.workflow import Exits, Workflow

if TYPE_CHECKING:
    from amorphic_dagster.spec.project import Project

# What the names of a dataset's result datasets end in.
TEXT, ENGLISH, RESULTS = "_ai_text", "_ai_english", "_ai"
_DESCRIPTIONS = {
    TEXT: "The text of the files of {}.",
    ENGLISH: "The text of the files of {}, in English.",
    RESULTS: "What AI services found in the files of {}.",
}
# For each type of file, the type of the node that reads it and the files that it takes from a dataset of `others`.
READERS = {
    "pdf": ("textract", "*.pdf"),
    "txt": (None, "*.txt"),
    "mp3": ("transcribe", "*.mp3"),
    "wav": ("transcribe", "*.wav"),
    "jpg": ("rekognition", "*.jp*g"),
    "png": ("rekognition", "*.png"),
    "mp4": ("rekognition", "*.mp4"),
}
_FEATURES = {"rekognition": ("Labels", "Text"), "comprehend": ("Entities", "KeyPhrases", "Sentiment")}
# Results hold what their files hold, so they are stored, classified and cleaned up alike.
_INHERITED = ("domain", "storage", "classifications", "skip_trash", "trash_days", "cleanup_days")


def analysis_name(dataset: Dataset) -> str:
    """Of its workflow and its schedule."""
    return f"analyse.{dataset.key}"


def is_analysed(dataset: Dataset) -> bool:
    return dataset.enable_ai_services and not dataset.columns and dataset.file_type in (*READERS, "others")


def result_keys(dataset: Dataset) -> list[str]:
    return [dataset.key + ending for ending in _endings(dataset)]


def with_analyses(project: "Project", problems: list[Problem], notes: list[Problem]) -> "Project":
    datasets, workflows, schedules = dict(project.datasets), dict(project.workflows), dict(project.schedules)
    for dataset in project.datasets.values():
        notes += (project.problem(dataset, (key,), f"has no effect, as {why}") for key, why in _idle_keys(dataset))
        if not is_analysed(dataset):
            continue
        name = analysis_name(dataset)
        defined = {*project.datasets, *project.workflows, *project.jobs, *project.schedules}
        if taken := sorted(defined & {name, *result_keys(dataset)}):
            message = f"its analysis needs the name '{taken[0]}'; rename the definition that has it"
            problems.append(project.problem(dataset, ("enable_ai_services",), message))
            continue
        results = [_result_dataset(dataset, ending) for ending in _endings(dataset)]
        datasets |= {result.key: result for result in results}
        workflows[name] = _workflow(dataset)
        schedules[name] = Schedule.model_construct(name=name, run=name, on_new_files=(dataset.ref,))
        for implied in (*results, workflows[name], *workflows[name].nodes, schedules[name]):
            project.origins[id(implied)] = project.origins[id(dataset)]
    return replace(project, datasets=datasets, workflows=workflows, schedules=schedules)


def _idle_keys(dataset: Dataset) -> Iterator[tuple[str, str]]:
    if dataset.enable_ai_services and not is_analysed(dataset):
        yield "enable_ai_services", f"only files of the types {', '.join(READERS)} are analysed"
    elif dataset.enable_ai_results_translation and ENGLISH not in _endings(dataset):
        why = "pictures and video are not translated" if dataset.enable_ai_services else "`enable_ai_services` is off"
        yield "enable_ai_results_translation", why


def _endings(dataset: Dataset) -> list[str]:
    if not is_analysed(dataset):
        return []
    readers = {reader for kind, (reader, _) in READERS.items() if dataset.file_type in (kind, "others")}
    is_needed = {
        TEXT: readers & {"textract", "transcribe"},
        ENGLISH: dataset.enable_ai_results_translation and readers - {"rekognition"},
        RESULTS: True,
    }
    return [ending for ending, needed in is_needed.items() if needed]


def _result_dataset(dataset: Dataset, ending: str) -> Dataset:
    return Dataset.model_construct(
        name=dataset.name + ending,
        file_type="others" if ending == RESULTS else "txt",
        description=_DESCRIPTIONS[ending].format(dataset.ref),
        partition_keys=dataset.upload_keys,
        **{key: getattr(dataset, key) for key in _INHERITED},
    )


def _workflow(dataset: Dataset) -> Workflow:
    """Each node follows those that write its source, however they end: a failed one may have retired old texts."""
    nodes = list(_nodes(dataset))
    after = {node.name: tuple(later.name for later in nodes if later.source == node.target) for node in nodes}
    return Workflow.model_construct(
        name=analysis_name(dataset),
        description=f"Analyses the new files of {dataset.ref}.",
        max_parallel_nodes=1,  # each local engine takes all the cores
        nodes=tuple(nodes),
        graph={name: Exits(success=later, failure=later) for name, later in after.items() if later},
    )


def _nodes(dataset: Dataset) -> Iterator[FileNode]:
    def node(name: str, kind: str, source: str, target: str, include: str = "*", **more: Any) -> Any:
        more |= {"features": _FEATURES[kind]} if kind in _FEATURES else {}
        ends = {"source": dataset.ref + source, "target": dataset.ref + target}
        return NODE_TYPES[kind].model_validate(
            {"name": name, "type": kind, "join": "any", "include": include, **ends, **more}
        )

    endings = _endings(dataset)
    texts = [("text", TEXT, "*")] if TEXT in endings else []
    for kind, (reader, pattern) in READERS.items():
        include = pattern if dataset.file_type == "others" else "*"
        if dataset.file_type in (kind, "others") and reader:
            yield node(f"read_{kind}", reader, "", RESULTS if reader == "rekognition" else TEXT, include)
        elif dataset.file_type in (kind, "others"):
            texts.append((kind, "", include))
    if ENGLISH in endings:
        for name, source, include in texts:
            yield node(f"translate_{name}", "translate", source, ENGLISH, include, target_language="en")
        texts = [("english", ENGLISH, "*")]
    for name, source, include in texts:
        yield node(f"understand_{name}", "comprehend", source, RESULTS, include)
