"""The extractor, and `llm` in basic mode, against their targets."""

from amorphic_dagster.errors import listed
from amorphic_dagster.spec.cross_checks.checker import Checker, Rule
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.dataset_reading import TABULAR_TYPES
from amorphic_dagster.spec.extracted_columns import is_provenance
from amorphic_dagster.spec.nodes.llm import LlmNode
from amorphic_dagster.spec.nodes.llm_documents import ExtractorNode


def _targets_take_the_results(check: Checker) -> None:
    for _, node in check.project.nodes():
        if not isinstance(node, ExtractorNode | LlmNode) or not (target := check.project.find_dataset(node.target)):
            continue
        if isinstance(node, ExtractorNode):
            if not any(node.findings()) and (fault := _extractor_fault(node, target)):
                check.report(node, ("target",), fault)
        elif not node.enriches and target.file_type not in (*TABULAR_TYPES, "txt", "others"):
            check.report(node, ("target",), f"basic mode writes rows, JSON or text, not {target.file_type} files")


def _extractor_fault(node: ExtractorNode, target: Dataset) -> str | None:
    names = [column.name for column in target.columns]
    if not names:
        if target.file_type in ("json", "others"):
            return None
        return f"this node writes json files, or rows; give {target.ref} the file_type json, or `columns`"
    if target.upload_keys:
        return f"the rows need a column for the partition key '{target.upload_keys[0].name}'"
    if not node.output_schema:
        return f"{target.ref} has no column to extract" if all(is_provenance(name, names) for name in names) else None
    fields = node.row_fields()
    known, declared = set(map(str.lower, fields)), set(map(str.lower, names))
    if unfilled := [name for name in names if name.lower() not in known and not is_provenance(name, fields)]:
        return f"no field of a row fills the column {listed(unfilled)}; add it to `output_schema`, or set `rows_from`"
    if target.extra_columns == "reject" and (lost := [field for field in fields if field.lower() not in declared]):
        return f"{target.ref} has no column {listed(lost)}; add it to `columns`, or set `extra_columns: ignore`"
    return None


RULES: tuple[Rule, ...] = (_targets_take_the_results,)
