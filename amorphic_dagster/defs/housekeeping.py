"""The sweep, on a schedule."""

import dagster as dg

from amorphic_dagster.defs.names import HOUSEKEEPING_JOB
from amorphic_dagster.defs.reporting import report
from amorphic_dagster.defs.resources import LAKE
from amorphic_dagster.defs.steps import changes_by, open_lake
from amorphic_dagster.errors import AmorphicError
from amorphic_dagster.lake.ledger.commits import Author
from amorphic_dagster.lake.upkeep.sweeping import plan_sweep
from amorphic_dagster.spec.project import Project
from amorphic_dagster.targets.publishing import publish_commits

DESCRIPTION = "Removes expired files, old trash and unreferenced objects, and applies lifecycle rules on S3."


def housekeeping_definitions(project: Project) -> dg.Definitions:
    @dg.op(
        name=f"{HOUSEKEEPING_JOB}__op", description=DESCRIPTION, required_resource_keys={LAKE}, out=dg.Out(dg.Nothing)
    )
    def sweep(context: dg.OpExecutionContext) -> None:
        author = Author(context.run_id, HOUSEKEEPING_JOB)
        with open_lake(context, project) as lake:
            try:
                planned = plan_sweep(lake)
                planned.carry_out(author)
            except AmorphicError as error:
                raise dg.Failure(str(error)) from None
            finally:
                # All of them: emptying the trash makes no commit, and someone may have changed a table by hand.
                publish_commits(lake, context.log.warning, project.datasets.values())
                report(lake, changes_by(lake, author)).log(context)
        context.log.info(f"Removed {planned}.")

    @dg.job(name=HOUSEKEEPING_JOB, description=DESCRIPTION, executor_def=dg.in_process_executor)
    def job() -> None:
        sweep.alias("sweep")()

    nightly = dg.ScheduleDefinition(
        name=HOUSEKEEPING_JOB,
        job=job,
        cron_schedule="0 0 * * *",
        execution_timezone="UTC",
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description=DESCRIPTION,
    )
    return dg.Definitions(jobs=[job], schedules=[nightly])
