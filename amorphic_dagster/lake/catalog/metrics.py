"""A dataset's daily figures, under Amorphic's keys."""

from collections import Counter
from datetime import UTC, date, datetime, timedelta
from typing import Any, get_args

import sqlalchemy as sa
from rich.filesize import decimal as readable_size

from amorphic_dagster.lake.access.policy import Policy
from amorphic_dagster.lake.catalog.history import record_definitions
from amorphic_dagster.lake.catalog.previews import has_rows
from amorphic_dagster.lake.catalog.profiles import Profile, profile_of
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger import files
from amorphic_dagster.lake.ledger.database import upsert
from amorphic_dagster.lake.ledger.files import Status, Version
from amorphic_dagster.lake.ledger.schema import metrics
from amorphic_dagster.spec.dataset import Dataset

DAYS_KEPT = 365
Metrics = dict[str, Any]


def today() -> date:
    return datetime.now(UTC).date()


def measure(lake: Lake, dataset: Dataset, profile: Profile | None = None) -> Metrics:
    """Reads every row, unless it is given a profile that has."""
    profile = profile or (profile_of(lake, dataset) if has_rows(dataset) else None)
    rows, duplicates = (profile.rows, profile.duplicate_rows) if profile else (0, 0)
    with lake.ledger.read() as connection:
        history = files.history(connection, dataset.key)
    # A version that was corrected is not another file.
    statuses = Counter(v.status for v in history if v.retired != "replaced")
    kept = [version for version in history if not version.purged]
    sizes = _stored_sizes(lake, dataset, kept)
    live = [version for version in kept if version.status == "completed"]
    size = sum(version.size for version in live)
    policy = Policy(lake.project)
    return {
        "FileCount": len(live),
        "TotalFileSize": size,
        "AvgFileSize": round(size / len(live)) if live else 0,
        "TotalFiles": statuses.total(),
        **{f"{status.title()}Files": statuses[status] for status in get_args(Status)},
        "CorruptedFiles": sum(sizes.get(version.location, version.size) != version.size for version in live),
        "InconsistentFiles": len({version.location for version in kept}) - len(sizes),
        "DependentViews": sum(name.startswith("view ") for name in lake.project.dependents(dataset)),
        "AuthorizedGroups": sum(bool(policy.rights(group, dataset).level) for group in policy.groups),
        "AuthorizedUsers": sum(bool(policy.rights(user, dataset).level) for user in policy.users),
        "Columns": len(profile.columns) if profile else 0,
        "Rows": rows,
        "DuplicateRows": duplicates,
        "PercentageOfDuplicateRows": round(100 * duplicates / rows, 2) if rows else 0.0,
        "DatasetSize": readable_size(size),
    }


def _stored_sizes(lake: Lake, dataset: Dataset, known: list[Version]) -> dict[str, int]:
    """By location: all that is in the dataset's folder of originals, and those of its originals that lie elsewhere."""
    folder = lake.originals_folder(dataset)
    found = {location: info.size for location, info in lake.storage.listing(folder)}
    elsewhere = {version.location for version in known if not version.location.startswith(f"{folder}/")}
    return found | {location: size for location in elsewhere if (size := lake.storage.size(location)) is not None}


def keep(lake: Lake, dataset: Dataset, values: Metrics) -> None:
    """As today's figures, in place of any taken earlier today. Those of any dataset go after a year."""
    with lake.ledger.write() as connection:
        upsert(connection, metrics, [{"dataset": dataset.key, "day": today().isoformat(), "values": values}])
        connection.execute(metrics.delete().where(metrics.c.day <= _days_ago(DAYS_KEPT)))
        record_definitions(connection, lake.project, [dataset.key])


def kept_metrics(connection: sa.Connection, dataset: Dataset, days: int = DAYS_KEPT) -> list[Metrics]:
    """Oldest first. One day is today alone."""
    recent = metrics.select().where(metrics.c.dataset == dataset.key, metrics.c.day > _days_ago(min(days, DAYS_KEPT)))
    return [{"Date": row["day"], **row["values"]} for row in connection.execute(recent.order_by("day")).mappings()]


def _days_ago(days: int) -> str:
    return (today() - timedelta(days)).isoformat()
