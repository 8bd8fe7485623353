"""Domains and their tenants."""

from contextlib import suppress

from amorphic_dagster.errors import UsageError
from amorphic_dagster.spec.cross_checks.checker import Checker, Rule
from amorphic_dagster.spec.nodes.jobs import EtlJobNode
from amorphic_dagster.spec.nodes.mail import EmailNode
from amorphic_dagster.spec.tenants import Tenants
from amorphic_dagster.spec.views import refresh_job_name


def _domains_are_defined_once(check: Checker) -> None:
    first: dict[str, str] = {}
    for domain in check.project.domains.values():
        if (other := first.setdefault(domain.name.lower(), domain.name)) != domain.name:
            check.report(domain, ("name",), f"'{domain.name}' is also defined as '{other}'; SQL ignores letter case")


def _jobs_stay_in_one_tenant(check: Checker) -> None:
    tenants = Tenants(check.project)
    implied = {refresh_job_name(dataset) for dataset in check.project.datasets.values() if dataset.is_view}
    for job in (job for job in check.project.jobs.values() if job.name not in implied):
        reads, writes = job.readable(check.project), job.targets(check.project)
        if reason := tenants.crossing([*reads, *writes]):
            key = "reads" if tenants.crossing(reads) else "writes"
            check.report(job, (key if getattr(job, key) else "name",), reason)


def _nodes_stay_in_one_tenant(check: Checker) -> None:
    tenants = Tenants(check.project)
    for workflow, node in check.project.nodes():
        if isinstance(node, EtlJobNode):
            continue
        with suppress(UsageError, KeyError):  # a reference to nothing, which another rule reports
            flow = check.project.flow(workflow, node)
            attachments = node.attachments if isinstance(node, EmailNode) else ()
            attached = filter(None, (check.project.find_dataset(text.partition("/")[0]) for text in attachments))
            if reason := tenants.crossing([*flow.reads, *flow.writes, *attached]):
                check.report(node, ("name",), reason)


def _views_stay_in_one_tenant(check: Checker) -> None:
    tenants = Tenants(check.project)
    for dataset in check.project.datasets.values():
        if reason := tenants.crossing([*check.project.view_sources(dataset), dataset]):
            check.report(dataset, ("view",), reason)


RULES: tuple[Rule, ...] = (
    _views_stay_in_one_tenant,
    _domains_are_defined_once,
    _jobs_stay_in_one_tenant,
    _nodes_stay_in_one_tenant,
)
