"""The form that a dataset's open table takes, from the definitions alone."""

from dataclasses import dataclass

from amorphic_dagster.lake.storage import S3
from amorphic_dagster.spec.dataset import Column, Dataset
from amorphic_dagster.spec.dataset_open_table import OPEN_TARGETS
from amorphic_dagster.spec.project import Project
from amorphic_dagster.targets.open_tables.endpoints import glue_beside_storage

OWNER = "amorphic.ledger"  # the property that marks a table as this lake's


@dataclass(frozen=True)
class GlueName:
    region: str | None
    database: str
    table: str

    def __str__(self) -> str:
        return f"{self.database}.{self.table}"


@dataclass(frozen=True)
class Field:
    name: str
    type: str
    description: str


@dataclass(frozen=True)
class Form:
    glue: GlueName | None
    is_iceberg: bool
    is_governed: bool  # by Lake Formation
    fields: tuple[Field, ...]
    bounded: tuple[str, ...]  # the columns whose least and greatest values go into Iceberg's manifests
    description: str
    properties: dict[str, str]


def is_glue_tentative(project: Project) -> bool:
    return project.settings.catalog == "auto" and glue_beside_storage() == "maybe"


def is_glue_out_of_bounds(project: Project) -> bool:
    """Whether a call to Glue would go to AWS, which nothing in the settings asks for."""
    return project.settings.catalog == "auto" and glue_beside_storage() == "no"


def form_of(project: Project, dataset: Dataset, with_glue: bool = True) -> Form | None:
    if not dataset.columns or dataset.target not in OPEN_TARGETS:
        return None
    settings, glue = project.settings, None
    with_glue = with_glue and settings.catalog != "none" and not is_glue_out_of_bounds(project)
    if with_glue and (dataset.storage or settings.storage or "").startswith(S3):
        glue = GlueName(
            settings.services.region, settings.catalog_prefix + dataset.domain.lower(), dataset.name.lower()
        )
    if not glue and not dataset.iceberg:
        return None
    is_governed = bool(glue) and dataset.target == "lakeformation"
    return Form(
        glue,
        # Lake Formation lends readers access to a table's own folder, and a list of files points outside its own.
        is_iceberg=dataset.iceberg or is_governed,
        is_governed=is_governed,
        fields=tuple(_field(column, for_athena=bool(glue)) for column in dataset.table_columns),
        bounded=_bounded(project, dataset),
        description=dataset.description,
        properties=dataset.table_properties,
    )


def _bounded(project: Project, dataset: Dataset) -> tuple[str, ...]:
    """An engine shows the bounds in tables such as `orders$files`, past any grant on columns."""
    if dataset.is_view and any(source.restricted_columns for source in project.stored_sources(dataset)):
        return ()
    return tuple(name for c in dataset.table_columns if (name := c.name.lower()) not in dataset.restricted_columns)


def _field(column: Column, for_athena: bool) -> Field:
    """Athena has no time of day, and its names are in lower case."""
    is_text = column.sql_type.kind in ("varchar", "char", "timetz") or (for_athena and column.type == "time")
    return Field(
        column.name.lower() if for_athena else column.name, "varchar" if is_text else column.type, column.description
    )
