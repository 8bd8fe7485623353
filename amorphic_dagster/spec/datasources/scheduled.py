"""The types of schedule that run a datasource."""

from typing import TYPE_CHECKING

from amorphic_dagster.errors import UsageError, suggest
from amorphic_dagster.spec.datasources.base import Datasource
from amorphic_dagster.spec.datasources.jdbc import BulkTask
from amorphic_dagster.spec.nodes.base import Node
from amorphic_dagster.spec.nodes.datasource import DatasourceNode
from amorphic_dagster.spec.nodes.sync import SyncToS3Node
from amorphic_dagster.spec.runnable import Scheduled

if TYPE_CHECKING:
    from amorphic_dagster.spec.project import Project
    from amorphic_dagster.spec.schedule import Schedule


def _source(project: "Project", schedule: "Schedule") -> Datasource:
    """`run` names it, or the dataset that it loads."""
    found = DatasourceNode(name=schedule.name, type="datasource", resource=schedule.run).candidates(project)
    if len(found) != 1:
        raise UsageError(f"'{schedule.run}' does not name one datasource; {suggest(schedule.run, project.datasources)}")
    return found[0]


def _alone(source: Datasource, schedule: "Schedule") -> tuple[Node, ...]:
    return () if schedule.run == source.name else source.nodes()


def _data_ingestion(project: "Project", schedule: "Schedule") -> tuple[Node, ...]:
    if isinstance(source := _source(project, schedule), BulkTask):
        raise UsageError(f"'{source.name}' is a bulk task; use `job_type: jdbc_full_load` or `jdbc_cdc`, or none")
    return _alone(source, schedule)


def _full_load(project: "Project", schedule: "Schedule") -> tuple[Node, ...]:
    if not isinstance(source := _source(project, schedule), BulkTask) or source.mode == "cdc":
        raise UsageError(f"'{source.name}' is not a bulk task that does a full load; remove `job_type`")
    return _alone(source, schedule)


def _cdc(project: "Project", schedule: "Schedule") -> tuple[Node, ...]:
    if not isinstance(task := _source(project, schedule), BulkTask) or task.mode == "full_load":
        raise UsageError(f"'{task.name}' is not a bulk task that does CDC; remove `job_type`")
    selected = tuple(target.ref for target in task.targets(project) if task.sync_to_s3 and target.in_warehouse)
    if not selected:
        return _alone(task, schedule)
    name = "sync_to_s3" if task.name != "sync_to_s3" else "sync"
    return *task.nodes(), SyncToS3Node(name=name, type="sync_to_s3", domain=task.domain, select_datasets=selected)


SCHEDULED: dict[str, Scheduled] = {"data_ingestion": _data_ingestion, "jdbc_full_load": _full_load, "jdbc_cdc": _cdc}
