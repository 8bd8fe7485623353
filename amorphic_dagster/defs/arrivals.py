"""A schedule's `on_new_files`, as a sensor."""

import dagster as dg

from amorphic_dagster.defs.lake_sensors import ALWAYS_ON
from amorphic_dagster.defs.liveness import RESUMES_TAG, is_going, latest_run
from amorphic_dagster.defs.resources import LAKE, options_config
from amorphic_dagster.defs.steps import earlier_runs
from amorphic_dagster.lake.ledger import changes
from amorphic_dagster.lake.ledger.outcomes import outcomes_of
from amorphic_dagster.spec.project import Project
from amorphic_dagster.spec.schedule import Schedule

MOST_RESUMES = 3


def arrival_sensor(project: Project, schedule: Schedule, name: str, job: dg.JobDefinition) -> dg.SensorDefinition:
    workflow = project.workflow_for(schedule.run)
    watched = [project.dataset(reference).key for reference in schedule.on_new_files]
    # A workflow that writes what it watches must not start itself for ever.
    own = [producer for node in workflow.nodes if (producer := project.flow(workflow, node).producer)]
    config = options_config(properties=schedule.properties)

    def tick(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        last = latest_run(context.instance, name)
        with getattr(context.resources, LAKE).open(project) as lake:
            if last and is_going(context.instance, lake, last):
                return dg.SkipReason("The previous run is still going; new files wait for the next.")
            with lake.ledger.read() as connection:
                seq = changes.latest_seq(connection)
                has_news = changes.has_new_files(connection, watched, int(context.cursor or 0), not_by=own)
                decided = len(outcomes_of(connection, [last.run_id])) if last else 0
        context.update_cursor(str(seq))
        if has_news:
            return dg.RunRequest(run_key=f"commit {seq}", run_config=config)
        was_cut_short = last and last.is_failure and decided < len(workflow.nodes)
        if last and was_cut_short and len(earlier_runs(context.instance, last)) < MOST_RESUMES:
            return dg.RunRequest(run_key=f"resume {last.run_id}", run_config=config, tags={RESUMES_TAG: last.run_id})
        return dg.SkipReason("No new file.")

    description = schedule.description or f"Runs {schedule.run} when {', '.join(watched)} gets new files."
    return dg.sensor(name=name, job=job, description=description, **ALWAYS_ON)(tick)
