"""Loading landing zones inside a run."""

import dagster as dg

from amorphic_dagster.defs.names import LANDING_JOB
from amorphic_dagster.defs.reporting import report
from amorphic_dagster.defs.resources import LAKE
from amorphic_dagster.defs.steps import changes_by, open_lake
from amorphic_dagster.errors import AmorphicError, listed
from amorphic_dagster.lake import landing
from amorphic_dagster.lake.catalog.lineage import classified_origins
from amorphic_dagster.lake.intake import Intake
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger.commits import Author
from amorphic_dagster.lake.processing import process
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.project import Project

LANDING_OP = "load"


def load(
    context: dg.OpExecutionContext, lake: Lake, dataset: Dataset, include_pending: bool
) -> tuple[Author, list[str]]:
    """Returns whose commits these were, and what went wrong."""
    author = Author(context.run_id, f"load {dataset.key}")
    try:
        done = process(Intake(lake, dataset, author), include_pending)
    except AmorphicError as error:
        return author, [f"{dataset.ref}: {error}"]
    if fine := [f"{verdict.version.label} ({verdict.result})" for verdict in done.verdicts if not verdict.is_trouble]:
        context.log.info(f"{dataset.ref}: {listed(fine, 100)}")
    for item, why in done.left.items():
        context.log.warning(f"{dataset.ref}: {item.name} stays in the landing zone: {why}")
    # An error quotes the value that is wrong.
    hidden = classified_origins(lake.project, dataset) and f"not loaded; `amorphic files {dataset.ref}` says why"
    troubled = (verdict.version for verdict in done.verdicts if verdict.is_trouble)
    return author, [f"{dataset.ref}: {version.label}: {hidden or version.error}" for version in troubled]


def fail_on(troubles: list[str]) -> None:
    if troubles:
        raise dg.Failure(listed(troubles, 50, "\n"), allow_retries=False)


def landing_job(project: Project) -> dg.JobDefinition:
    @dg.op(
        name=f"{LANDING_JOB}__op",
        description="Checks and commits the files that wait in landing zones.",
        config_schema={
            "datasets": dg.Field(
                [str], default_value=[], description="As domain.name. Empty means all that have files."
            ),
            "include_pending": dg.Field(
                bool, default_value=False, description="Also held files, and reloads without _SUCCESS."
            ),
        },
        required_resource_keys={LAKE},
        out=dg.Out(dg.Nothing),
    )
    def load_zones(context: dg.OpExecutionContext) -> None:
        troubles = []
        with open_lake(context, project) as lake:
            waiting = sorted({item.zone for item in landing.scan(lake)} & project.datasets.keys())
            for dataset in map(project.dataset, context.op_config["datasets"] or waiting):
                author, found = load(context, lake, dataset, context.op_config["include_pending"])
                report(lake, changes_by(lake, author)).log(context)
                troubles += found
        fail_on(troubles)

    @dg.job(name=LANDING_JOB, description=load_zones.description, executor_def=dg.in_process_executor)
    def job() -> None:
        load_zones.alias(LANDING_OP)()

    return job
