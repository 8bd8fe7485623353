"""Notes in the audit log how the policy differs from the last one that was used."""

import json
from collections.abc import Iterator

import sqlalchemy as sa

from amorphic_dagster.lake.access import audit
from amorphic_dagster.lake.access.policy import Policy
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger.commits import position
from amorphic_dagster.lake.ledger.database import upsert
from amorphic_dagster.lake.ledger.schema import positions
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.tenants import Tenants

_POSITION = "access policy"
Statement = tuple[str, str]  # the dataset's key or nothing, and what holds


def record_policy_changes(lake: Lake, policy: Policy) -> None:
    now = set(_statements(policy))
    with lake.ledger.read() as connection:
        if _recorded(connection) == now:
            return
    with lake.ledger.write() as connection:
        before = _recorded(connection)
        for action, statements in (("policy removed", before - now), ("policy added", now - before)):
            for dataset, text in sorted(statements):
                audit.record(connection, action, text, dataset or None)
        upsert(connection, positions, [{"key": _POSITION, "value": json.dumps(sorted(now))}])


def _recorded(connection: sa.Connection) -> set[Statement]:
    return {(dataset, text) for dataset, text in json.loads(position(connection, _POSITION) or "[]")}


def _statements(policy: Policy) -> Iterator[Statement]:
    project = policy.project
    if not project.access:
        return
    for user in policy.users:
        yield from (("", f"{user.key} is in the tenant {tenant}") for tenant in user.tenants)
    for principal in (*policy.users, *policy.groups):
        outside = (principal.iam_principal, principal.warehouse_role)
        yield from (("", f"{principal.key} is published as {name}") for name in outside if name)
    for group in policy.groups:
        yield from (("", f"user:{member.lower()} is in {group.key}") for member in group.members)
    for tag in policy.tags:
        yield from (("", f"{holder} holds {tag.key}") for holder in tag.holders)
    for domain in project.domains.values():
        yield "", f"the domain {domain.name} is in the tenant {Tenants(project).of(domain.name)}"
        yield from (
            ("", f"{name} is {level.label} of the domain {domain.name}") for level, _, name in domain.access.entries()
        )
    for job in project.jobs.values():
        if job.run_as:
            yield "", f"the job {job.name} runs as {job.run_as}"
    for dataset in project.datasets.values():
        yield from ((dataset.key, text) for text in _about(dataset))


def _about(dataset: Dataset) -> Iterator[str]:
    yield from (f"{name} is {level.label}" for level, _, name in dataset.access.entries())
    for tag in dataset.tags:
        yield f"tag:{tag.label} is {tag.level.label}{'' if tag.inherit_tags else ' of the files that carry it'}"
        yield from (f"{name.lower()} is hidden from tag:{tag.label}" for name in tag.hidden_columns)
