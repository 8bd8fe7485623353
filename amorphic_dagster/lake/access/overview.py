"""What a session may be told about the policy and its log."""

from typing import Any

from amorphic_dagster.lake.access.audit_log import Search, entries
from amorphic_dagster.lake.access.policy import NO_GRANT
from amorphic_dagster.lake.access.session import Session
from amorphic_dagster.spec.dataset_access import Level


def who_may_see(session: Session, reference: str | None, name: str | None) -> list[dict[str, Any]]:
    """An owner is told about everyone, and others about themselves."""
    policy, found = session.policy, []
    users = [policy.user(name)] if name else policy.users
    needed = Level.owner if name and users != [session.user] else Level.read_only
    datasets = [session.dataset(reference, needed, "access show")] if reference else session.datasets()
    for dataset in sorted(datasets, key=lambda dataset: dataset.key):
        for user in (user for user in users if user is session.user or session.rights(dataset).level == Level.owner):
            rights = policy.rights(user, dataset)
            if rights.level or (reference and name) or (dataset.is_view and rights != NO_GRANT):
                found.append(
                    {
                        "dataset": dataset.ref,
                        "user": user.name,
                        "level": rights.level.name,
                        "hidden_columns": sorted(rights.hidden),
                        "only_files_tagged": None if rights.file_tags is None else sorted(rights.file_tags),
                        "why": "; ".join(rights.reasons),
                    }
                )
    return found


def audited_datasets(session: Session, reference: str | None) -> list[str] | None:
    """Their keys, or None for the whole log. The operator can also ask about a dataset that is gone."""
    if reference is None:
        return [dataset.key for dataset in session.datasets(Level.owner)] if session.user else None
    if session.user is None:
        with session.lake.ledger.read() as connection:
            if entries(connection, Search(1, [reference.lower()])):
                return [reference.lower()]
    return [session.dataset(reference, Level.owner, "audit").key]
