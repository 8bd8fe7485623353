"""Schedules, as Dagster's schedules, sensors and jobs."""

from collections.abc import Mapping

import dagster as dg

from amorphic_dagster.defs.arrivals import arrival_sensor
from amorphic_dagster.defs.followers import follower_sensor
from amorphic_dagster.defs.names import runnable_names
from amorphic_dagster.defs.resources import options_config
from amorphic_dagster.defs.run_mail import run_mail_sensor
from amorphic_dagster.defs.schedule_runs import SCHEDULE_TAG
from amorphic_dagster.defs.timetable import timed_schedule
from amorphic_dagster.defs.workflows import workflow_job
from amorphic_dagster.spec.project import Project


def schedule_definitions(project: Project, jobs: Mapping[str, dg.JobDefinition]) -> dg.Definitions:
    """`jobs` holds the job of everything that a schedule can run."""
    names = runnable_names(project)
    sensors = [run_mail_sensor(project)] if project.schedules else []
    timed, on_demand = [], []
    for name, schedule in project.schedules.items():
        if schedule.expression:
            timed.append(timed_schedule(project, schedule, names[name], jobs[schedule.run]))
        elif schedule.on_new_files:
            sensors.append(arrival_sensor(project, schedule, names[name], jobs[schedule.run]))
        elif schedule.after:
            sensors.append(follower_sensor(project, schedule, names[name], jobs[schedule.run]))
        elif name not in jobs:
            workflow = project.workflow_for(name)
            tagged = workflow.model_copy(update={"tags": workflow.tags | {SCHEDULE_TAG: name}})
            on_demand.append(workflow_job(project, tagged, names[name], options_config(**schedule.run_options())))
    return dg.Definitions(jobs=on_demand, schedules=timed, sensors=sensors)
