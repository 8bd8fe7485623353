"""The datasets that a forecast writes, which nobody has to define."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from amorphic_dagster.spec.dataset import RESERVED_DOMAINS, Column, Dataset
from amorphic_dagster.spec.dataset_access import Shares
from amorphic_dagster.spec.forecast import Forecast
from amorphic_dagster.spec.forecast_columns import Layout, Misfit, layout_of
from amorphic_dagster.spec.forecast_outputs import FORECAST, PREDICTOR, REPORT, SERIES, output_ref, own_columns
from amorphic_dagster.spec.problems import Problem

if TYPE_CHECKING:
    from amorphic_dagster.spec.project import Project

_DESCRIPTIONS = {
    FORECAST: "The forecast '{}': a row for each series and coming period.",
    SERIES: "Each series of the forecast '{}', with its model and errors, or why it has none.",
    PREDICTOR: "The model that backtests chose for each series of the forecast '{}'.",
    REPORT: "The report of the forecast '{}'.",
}
# They hold what the source holds, so they are stored and cleaned up alike.
_INHERITED = ("storage", "skip_trash", "trash_days")


def with_forecast_datasets(project: "Project", broken: set[str], problems: list[Problem]) -> "Project":
    owners: dict[str, str] = {}
    for forecast in project.forecasts.values():
        if broken & {spelling for ref in forecast.inputs for spelling in (ref, ref.lower())}:
            continue
        try:
            outputs = _outputs(project, forecast, owners)
        except Misfit as error:
            problems.append(project.problem(forecast, error.where, str(error)))
            continue
        for dataset in outputs:
            owners[dataset.key] = forecast.name
            project.origins[id(dataset)] = project.origins[id(project.datasets.get(dataset.key, forecast))]
        project = replace(project, datasets=project.datasets | {dataset.key: dataset for dataset in outputs})
    return project


def output_columns(forecast: Forecast, layout: Layout, ending: str) -> tuple[Column, ...]:
    """The ids, then the period if there is one, then the forecast's own columns."""
    ours = {name for other in (FORECAST, PREDICTOR) for name in own_columns(forecast, other)}

    def carried(column: Column, kind: str) -> Column:
        name = f"series_{column.name}" if column.name.lower() in ours else column.name
        return Column(name=name, type=kind, description=column.description)

    columns = [carried(column, column.type) for column in layout.source.ids]
    if ending == FORECAST:
        columns.append(carried(layout.timestamp, layout.timestamp.type if forecast.is_subdaily else "date"))
    own = own_columns(forecast, ending).items()
    return (*columns, *(Column(name=name, type=kind, description=text) for name, (kind, text) in own))


def _outputs(project: "Project", forecast: Forecast, owners: dict[str, str]) -> list[Dataset]:
    layout, ref = layout_of(project, forecast), output_ref(project, forecast)
    where = ("target" if forecast.target else "name",)
    domain, _, name = ref.partition(".")
    if not re.fullmatch(r"\w{1,120}\.\w{1,110}", ref, re.ASCII) or domain.lower() in RESERVED_DOMAINS:
        raise Misfit(where, f"'{ref}' cannot name a dataset; write `target` as domain.name, in letters, digits and _")
    inputs = [project.dataset(reference) for reference in forecast.inputs]
    outputs = []
    # Whoever is given the only input can see all that is made from it. Tags do not carry over, as they hide columns.
    shared_as = project.datasets.get(ref.lower()) or (inputs[0] if len({d.key for d in inputs}) == 1 else None)
    for ending, description in _DESCRIPTIONS.items():
        columns = () if ending == REPORT else output_columns(forecast, layout, ending)
        if (key := (ref + ending).lower()) in owners:
            raise Misfit(where, f"the forecast '{owners[key]}' also writes {key}; give this one another `target`")
        if declared := project.datasets.get(key):
            if ending != FORECAST or not forecast.target or declared in inputs or declared.is_view:
                raise Misfit(where, f"this would write to {declared.ref}, which is in use; set another `target`")
            outputs.append(_completed(declared, columns))
            continue
        outputs.append(
            Dataset.model_construct(
                name=name + ending,
                domain=domain,
                file_type="parquet" if columns else "others",
                update="reload",
                columns=columns,
                description=description.format(forecast.name),
                keywords=forecast.keywords,
                access=shared_as.access if shared_as else Shares(),
                classifications=tuple(dict.fromkeys(label for source in inputs for label in source.classifications)),
                **{key: getattr(layout.source.dataset, key) for key in _INHERITED},
            )
        )
    return outputs


def _completed(declared: Dataset, columns: tuple[Column, ...]) -> Dataset:
    """A target that is defined for the sake of its other keys may leave its columns to the forecast."""
    wanted = {column.name.lower(): column.type for column in columns}
    if declared.columns and {column.name.lower(): column.type for column in declared.columns} != wanted:
        listing = ", ".join(f"{column.name} {column.type}" for column in columns)
        raise Misfit(("target",), f"remove `columns` from {declared.ref}, or make them these: {listing}")
    # Not a copy, which would keep the cached properties.
    given: dict[str, Any] = {key: getattr(declared, key) for key in declared.model_fields_set}
    given["columns"] = declared.columns or columns
    completed = Dataset.model_construct(**given)
    faults = [message for _, message in completed.findings()]
    faults += (f"the partition key '{key.name}' is not one of its columns" for key in completed.upload_keys)
    if faults:
        raise Misfit(("target",), f"{declared.ref} cannot hold the forecast: {faults[0]}")
    return completed
