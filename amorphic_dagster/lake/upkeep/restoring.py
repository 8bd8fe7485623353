"""Bringing files back from the trash."""

from dataclasses import replace

import sqlalchemy as sa

from amorphic_dagster.errors import BadFile, UsageError, listed
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger import changes, files, schema
from amorphic_dagster.lake.ledger.commits import ADDED, RETIREMENTS, Author, Commit, Staged
from amorphic_dagster.lake.ledger.files import Version
from amorphic_dagster.lake.shapes import unapplied_change
from amorphic_dagster.lake.upkeep.deleting import WENT_WITH_SOURCE
from amorphic_dagster.lake.upkeep.open_table_holds import hand_over
from amorphic_dagster.lake.upkeep.rebuilding import Rebuild
from amorphic_dagster.lake.upkeep.repairing import table_fault
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.nodes.jobs import EtlJobNode


def trash(connection: sa.Connection, dataset: Dataset) -> list[Version]:
    """What can be restored, in the order of its removal."""
    gone = files.with_status(connection, dataset.key, "deleted")
    kept = (v for v in gone if not v.purged and not (dataset.skip_trash and v.retired == "replaced"))
    return sorted(kept, key=lambda version: version.retired_at or 0)


def latest_of_each_name(versions: list[Version]) -> list[Version]:
    """Of one name, the last to be removed. A copy that was rejected or never loaded comes second to one that was."""
    ranked = sorted(versions, key=lambda version: (version.rows is not None, version.error is None, version.retired_at))
    return list({version.label: version for version in ranked}.values())


def before_last_removal(connection: sa.Connection, dataset: Dataset) -> tuple[list[Version], list[Version]]:
    """What to bring back, and what to take out, to undo the latest delete, replacement or reload."""
    log = schema.changes
    # A reload that only adds files retires none.
    kinds = (*RETIREMENTS, ADDED) if dataset.update == "reload" else RETIREMENTS
    seq = connection.scalar(
        sa.select(sa.func.max(log.c.seq)).where(log.c.dataset == dataset.key, log.c.kind.in_(kinds))
    )
    if seq is None:
        raise UsageError(f"nothing has been removed from {dataset.ref}")
    if dataset.update == "reload":
        return difference_from(connection, dataset, seq - 1)
    last = connection.execute(sa.select(log).where(log.c.dataset == dataset.key, log.c.seq == seq))
    return files.by_ids(connection, (change.version_id for change in last if change.kind in RETIREMENTS)), []


def difference_from(connection: sa.Connection, dataset: Dataset, seq: int) -> tuple[list[Version], list[Version]]:
    then, now = changes.live_at(connection, dataset.key, seq), files.live(connection, dataset.key)
    both = {version.id for version in then} & {version.id for version in now}
    return [version for version in then if version.id not in both], [
        version for version in now if version.id not in both
    ]


def refuse_mixing_reloads(connection: sa.Connection, dataset: Dataset, back: list[Version]) -> None:
    """A file of an earlier reload, put beside those of the current one, would count its rows twice."""
    live = files.live(connection, dataset.key) if dataset.update == "reload" else []
    names, latest = {version.label for version in live}, max((version.uploaded_at for version in live), default=0)
    overtaken = (v for v in back if v.retired == "replaced" or (v.retired_at or 0) < latest)
    if live and (earlier := [version.label for version in overtaken if version.label not in names]):
        raise UsageError(
            f"{listed(earlier)} belongs to an earlier reload. To go back to that reload, give no name, or --as-of; "
            "to put the file into the current one all the same, add --replace"
        )


def restore(
    lake: Lake, dataset: Dataset, back: list[Version], out: list[Version], author: Author, supersede: bool = False
) -> None:
    """All in one commit. A restored version takes the place of a later version of its own file."""
    with lake.ledger.read() as connection:
        loaded = [version for version in back if not version.purged and changes.was_loaded(connection, version)]
        outdated = [version for version in loaded if unapplied_change(connection, dataset, [version])]
    if lost := [
        v.label
        for v in back
        if not v.purged and lake.storage.size(v.location) is None and (not v.table_location or v in outdated)
    ]:
        raise UsageError(f"{listed(lost)} is no longer in storage; nothing was restored")
    damaged = [version for version in loaded if version not in outdated and table_fault(lake, version)]
    mending = Rebuild(lake, dataset, applying="nothing")
    try:
        staged = mending.stage(damaged) + Rebuild(lake, dataset, applying="columns").stage(outdated)
    except BadFile as error:
        raise BadFile(
            f"{error}\nTo restore them as they were, first put their columns back in the definition"
        ) from None
    tables = {item.version.id: item for item in staged}
    with lake.commit(author) as commit:
        connection = commit.connection
        commit.retire(v for v in files.by_ids(connection, (version.id for version in out)) if v.status == "completed")
        restorable = {version.id for version in trash(connection, dataset)}
        coming = {version.id for version in back}
        for version in files.by_ids(connection, coming):
            if version.id not in restorable:
                why = "is not in the trash" if version.status != "deleted" else "was removed for good"
                raise UsageError(f"{version.label} {why}; nothing was restored")
            if not changes.was_loaded(connection, version):
                # It was never checked or never passed, so it goes through `process` like any other.
                commit.record(Staged(replace(version, status="pending", retired=None, retired_at=None, error=None)))
                continue
            _make_way(lake, commit, dataset, version, coming, supersede)
            commit.record(Staged(replace(version, status="completed", retired=None, retired_at=None)))
            if version.id in tables:
                commit.rebuild(tables[version.id])
        handed_over = hand_over(commit, damaged + outdated)
    mending.discard(damaged + outdated, but=handed_over)


def _make_way(
    lake: Lake, commit: Commit, dataset: Dataset, version: Version, coming: set[str], supersede: bool
) -> None:
    if version.error == WENT_WITH_SOURCE:
        raise UsageError(f"{version.label} cannot be restored: {WENT_WITH_SOURCE}")
    if version.producer and dataset.update != "reload":
        _refuse_outdated_output(lake, commit, version, coming)
    namesakes = [other for other in files.namesakes(commit.connection, version) if other.status == "completed"]
    successors = [other for other in namesakes if other.file_id == version.file_id]
    others = [other for other in namesakes if other.id not in coming]
    if any(other.id in coming for other in successors):
        raise UsageError(f"two versions of {version.label} cannot both be restored; name one by its id")
    if successors or not others:
        commit.retire(successors)
    elif supersede or dataset.same_name == "replace" or dataset.update == "reload":
        commit.retire(others[-1:])
    elif any(other.sha256 == version.sha256 for other in others):
        raise UsageError(f"{version.label} has been uploaded again since; restoring it would count it twice")
    elif dataset.same_name is None and dataset.update == "append":
        raise UsageError(f"another {version.label} has been loaded since; add --replace, or set `same_name: add`")


def _refuse_outdated_output(lake: Lake, commit: Commit, version: Version, coming: set[str]) -> None:
    project = lake.project
    _, node = project.producers.get(str(version.producer), (None, None))
    writer = project.jobs[node.resource] if isinstance(node, EtlJobNode) else node
    later = (v for v in files.made_by(commit.connection, str(version.producer)) if v.arrival > version.arrival)
    overwritten = getattr(writer, "write_mode", None) == "overwrite" and any(
        other.dataset == version.dataset and other.id not in coming for other in later
    )
    if version.retired == "replaced" or overwritten:
        raise UsageError(
            f"{version.label} was made by a run that a later run has superseded; restore its inputs instead"
        )
