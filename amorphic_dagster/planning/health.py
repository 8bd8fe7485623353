"""Whether a dataset can be trusted: the findings behind its asset checks."""

from dataclasses import dataclass

import sqlalchemy as sa

from amorphic_dagster.errors import counted, listed
from amorphic_dagster.lake.ledger import files
from amorphic_dagster.lake.ledger.progress import Progress
from amorphic_dagster.nodes.settings_keys import settings_key
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.project import Project

OWN_CHECKS = {"files_accepted": "No file is rejected, or waiting for a choice about its name."}
DERIVED_CHECKS = {
    "inputs_processed": "No file upstream failed in a node that writes here.",
    "settings_current": "Every finished file was processed with today's settings.",
}


@dataclass(frozen=True)
class Health:
    check: str
    faults: list[str]
    is_warning: bool = False

    @property
    def description(self) -> str:
        return listed(self.faults, 20, "\n") or (OWN_CHECKS | DERIVED_CHECKS)[self.check]


def checks_of(project: Project, dataset: Dataset) -> dict[str, str]:
    return OWN_CHECKS | (DERIVED_CHECKS if project.writers(dataset) else {})


def health(connection: sa.Connection, project: Project, dataset: Dataset) -> list[Health]:
    troubled = files.with_status(connection, dataset.key, "failed", "pending")
    found = [Health("files_accepted", [f"{v.label}: {v.error}" for v in troubled if v.error and not v.retired])]
    failed: list[str] = []
    stale: list[str] = []
    for workflow, node in project.writers(dataset):
        flow = project.flow(workflow, node)
        for source in flow.reads:
            progress = Progress(connection, str(flow.producer), source.key)
            unfinished = (item for item in progress.in_state("failed", "retry") if item.version.status == "completed")
            failed += (f"{node.name}: {item.version.label}: {item.error}" for item in unfinished)
            if count := progress.count_stale(settings_key(project, node)):
                stale.append(
                    f"{node.name}: {counted(count, 'file')} had other settings; `run --full-refresh` redoes them"
                )
    if project.writers(dataset):
        found += [Health("inputs_processed", failed), Health("settings_current", stale, is_warning=True)]
    return found
