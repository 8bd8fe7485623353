"""Each health store has a table that nobody has to write."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from amorphic_dagster.errors import UsageError, suggest
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.health import HealthStore, StoreType
from amorphic_dagster.spec.nodes.base import Node
from amorphic_dagster.spec.nodes.health import ConversionNode, StoreNode
from amorphic_dagster.spec.problems import Problem
from amorphic_dagster.spec.workflow import Workflow

if TYPE_CHECKING:
    from amorphic_dagster.spec.project import Project

PHI = "PHI"


def _columns(written: str) -> dict[str, str]:
    return {name: kind or "varchar" for name, _, kind in (part.partition(":") for part in written.split())}


_SITE = "contig position:bigint end_position:bigint variant_id ref alt qual:double filter info"
# What is read from the files.
COLUMNS: dict[StoreType, dict[str, str]] = {
    "healthlake": _columns("resource_type id patient resource as_of:timestamptz source_line:bigint"),
    "sequence": _columns(
        "name file_type subject_id sample_id paired:boolean read_count:bigint base_count:bigint "
        "aligned_count:bigint read_groups reference_sequences:bigint mate_file"
    ),
    "variant": _columns(f"{_SITE} sample_id genotype alleles phased:boolean format source_line:bigint"),
    "annotation": _columns(f"{_SITE} source_line:bigint"),
    "healthimaging": _columns(
        "instance_uid series_uid study_uid sop_class_uid modality patient_id issuer patient_name birth_date sex "
        "accession_number study_description study_started series_description series_number:bigint body_part "
        "instance_number:bigint height:bigint width:bigint frames:bigint transfer_syntax_uid as_of:timestamptz"
    ),
}
# What every table ends with. The last two are null without a remote store.
ORIGIN_COLUMNS = _columns("source_file import_job remote_id")
_RECORD_KEYS = {"healthlake": ("resource_type", "id"), "healthimaging": ("instance_uid",)}
_INHERITED = ("storage", "skip_trash", "trash_days")


def with_store_tables(project: "Project", broken: set[str], problems: list[Problem]) -> "Project":
    """Also gives each `hcls_store` node its store's datasets, and classifies the datasets that hold health data."""
    datasets = dict(project.datasets)
    tables: dict[str, str] = {}
    for store in project.stores.values():
        try:
            table = _table(store, project.dataset(store.source))
        except UsageError as error:
            if not {store.source, store.source.lower()} & broken:
                problems.append(project.problem(store, ("source",), str(error)))
            continue
        faults = [f"its table would be {table.ref}: {message}" for _, message in table.findings()]
        if table.key in datasets:
            faults.append(f"its table would be {table.ref}, which is taken; name another with `target`")
        problems += (project.problem(store, ("target" if store.target else "name",), fault) for fault in faults)
        if not faults:
            datasets[table.key], tables[store.name] = table, table.ref
            project.origins[id(table)] = project.origins[id(store)]

    def filled(node: Node) -> Node:
        if not isinstance(node, StoreNode):
            return node
        store = project.stores.get(node.resource)
        if node.target:
            problems.append(project.problem(node, ("target",), "the store names its own table; remove `target`"))
        if store and store.name in tables:
            include = node.include if "include" in node.model_fields_set else store.include
            return _changed(
                project, node, source=node.source or store.source, target=tables[store.name], include=include
            )
        if not store and node.resource not in broken:
            message = f"'{node.resource}' is not a health store; {suggest(node.resource, project.stores)}"
            problems.append(project.problem(node, ("resource",), message))
        broken.add(missing := f"the store {node.resource}")
        return _changed(project, node, source=missing, target=missing)

    def rewritten(workflow: Workflow) -> Workflow:
        has_stores = any(isinstance(node, StoreNode) for node in workflow.nodes)
        return _changed(project, workflow, nodes=tuple(map(filled, workflow.nodes))) if has_stores else workflow

    workflows = {name: rewritten(workflow) for name, workflow in project.workflows.items()}
    for node in (node for workflow in workflows.values() for node in workflow.nodes):
        ends = (node.source, node.target) if isinstance(node, ConversionNode | StoreNode) else ()
        for dataset in filter(None, map(project.find_dataset, ends)):
            if not dataset.classifications:
                datasets[dataset.key] = _changed(project, dataset, classifications=(PHI,))
    return replace(project, datasets=datasets, workflows=workflows)


def _changed(project: "Project", definition: Any, **changes: Any) -> Any:
    copy = definition.model_copy(update=changes)
    project.origins[id(copy)] = project.origins[id(definition)]
    return copy


def _table(store: HealthStore, source: Dataset) -> Dataset:
    domain, name = (store.target or f"{source.domain}.{re.sub('[^A-Za-z0-9]', '_', store.name)}").split(".")
    keys = _RECORD_KEYS.get(store.type)
    return Dataset.model_validate(
        {
            "name": name,
            "domain": domain,
            "file_type": "parquet",
            "description": store.description or f"What the {store.type} store {store.name} holds.",
            "keywords": store.keywords,
            "access": store.access,
            "classifications": tuple(dict.fromkeys((PHI, *source.classifications))),
            "columns": [{"name": name, "type": kind} for name, kind in (COLUMNS[store.type] | ORIGIN_COLUMNS).items()],
            **({"update": "latest_record", "record_keys": keys, "latest_record_indicator": "as_of"} if keys else {}),
        }
    ).model_copy(update={key: getattr(source, key) for key in _INHERITED})
