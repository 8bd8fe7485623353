"""Decides, inside a commit, what a checked file does to its dataset: the rules of names and reloads."""

from dataclasses import dataclass
from typing import Literal

from amorphic_dagster.errors import TransientError, UsageError, listed
from amorphic_dagster.lake.ledger import files
from amorphic_dagster.lake.ledger.commits import Commit, Staged
from amorphic_dagster.lake.ledger.files import Version
from amorphic_dagster.lake.shapes import shape_of, unapplied_change
from amorphic_dagster.spec.dataset import Dataset

Result = Literal["loaded", "replaced", "unchanged", "removed", "held", "undecided", "rejected"]

NAME_TAKEN = (
    "a file of this name with other content is already loaded. If this one corrects it, upload it with --replace "
    "or set `same_name: replace` on the dataset; if it is new data, set `same_name: add`. After changing the "
    "definition, run `amorphic process`"
)


@dataclass(frozen=True)
class Verdict:
    result: Result
    version: Version  # as the ledger has it; for an unchanged file, the one loaded before

    @property
    def is_trouble(self) -> bool:
        return self.result in ("undecided", "rejected")


def _twin(version: Version, others: list[Version], status: str) -> Version | None:
    return next((other for other in others if other.status == status and other.sha256 == version.sha256), None)


def _record_once(commit: Commit, staged: Staged, namesakes: list[Version]) -> Version:
    """Record a pending or failed file, unless the same bytes already wait or failed under this name."""
    version = staged.version
    twin = _twin(version, namesakes, version.status)
    if twin is None:
        return commit.record(staged)
    if version.arrival:
        commit.retire([version] if version.status == "pending" else [twin])
        return twin if version.status == "pending" else commit.record(staged)
    return twin if twin.error == version.error else commit.record(Staged(twin).but(error=version.error))


def _waiting(staged: Staged, why: str | None) -> Staged:
    return staged.but(status="pending", error=why, rows=None, table_location=None, shape=None)


def admit(commit: Commit, dataset: Dataset, staged: Staged, replace: bool) -> Verdict:
    """One file of an `append` or `latest_record` dataset."""
    version = staged.version
    namesakes = files.namesakes(commit.connection, version)
    loaded = [other for other in namesakes if other.status == "completed"]
    policy = "replace" if replace else dataset.same_name or ("add" if dataset.update == "latest_record" else None)
    earlier = [other for other in namesakes if not version.arrival or other.arrival < version.arrival]
    # What waited or failed under this name, and is settled once this file is in.
    settled = [
        other
        for other in earlier
        if other.status == "failed"
        or (other.status == "pending" and (policy == "replace" or other.sha256 == version.sha256))
    ]
    twin = _twin(version, loaded, "completed")
    if twin and stands_for_resend(twin, dataset, replace):
        commit.retire(settled if policy == "replace" else [])
        commit.retire([_waiting(staged, None).version] if version.arrival else [])
        return Verdict("unchanged", twin)
    if not version.location:
        raise TransientError(f"{version.label} was replaced or deleted during this upload; upload it again")
    target = (twin or _to_replace(dataset, earlier, loaded)) if policy == "replace" else None
    if version.status == "failed":
        return Verdict("rejected", _record_once(commit, staged.succeeding(target) if target else staged, namesakes))
    if version.status == "pending":
        return Verdict("held", _record_once(commit, staged, namesakes))
    if loaded and policy is None:
        return Verdict("undecided", _record_once(commit, _waiting(staged, NAME_TAKEN), namesakes))
    commit.retire(settled)
    if target:
        commit.retire([target])
        return Verdict("replaced", commit.record(staged.succeeding(target)))
    return Verdict("loaded", commit.record(staged))


def stands_for_resend(loaded: Version, dataset: Dataset, replace: bool) -> bool:
    """The same bytes change nothing, unless they are sent to replace a load under another definition."""
    return not replace or loaded.shape == shape_of(dataset)


def _to_replace(dataset: Dataset, earlier: list[Version], loaded: list[Version]) -> Version | None:
    """The latest file of a name. Where files of one name pile up, that may be a new one that was rejected."""
    piles_up = dataset.same_name == "add" or (dataset.same_name is None and dataset.update == "latest_record")
    if piles_up and earlier and earlier[-1].status == "failed" and earlier[-1].number == 1:
        return None
    return loaded[-1] if loaded else None


def hold_for_reload(commit: Commit, staged: Staged) -> Verdict:
    """A reload has one file of each name, so a file that is sent again takes the earlier one's place."""
    namesakes = [other for other in files.namesakes(commit.connection, staged.version) if other.status == "pending"]
    commit.retire(other for other in namesakes if other.sha256 != staged.version.sha256)
    # A fault in its name is remembered, and refuses the whole reload later.
    return Verdict("held", _record_once(commit, _waiting(staged, staged.version.error), namesakes))


def reload(commit: Commit, dataset: Dataset, batch: list[Staged]) -> list[Verdict]:
    """Make `batch` all that the dataset holds, or change nothing. A file that is the same as before stays."""
    if rejected := [staged.version.label for staged in batch if staged.version.status == "failed"]:
        why = f"not loaded, because {listed(rejected, 3)} of the same reload was rejected; send the whole reload again"
        refused = (_waiting(staged, staged.version.error or why).but(status="failed") for staged in batch)
        return [
            Verdict("rejected", _record_once(commit, staged, files.namesakes(commit.connection, staged.version)))
            for staged in refused
        ]
    live = files.live(commit.connection, dataset.key)
    if dataset.target_table_prep_mode == "truncate" and (change := unapplied_change(commit.connection, dataset, live)):
        raise UsageError(f"a reload with `target_table_prep_mode: truncate` keeps the table's columns, and {change}")
    by_name = {(version.name, version.partition): version for version in live}
    verdicts = []
    for staged in batch:
        before = by_name.get((staged.version.name, staged.version.partition))
        if before and (before.sha256, before.shape) == (staged.version.sha256, staged.version.shape):
            commit.retire([_waiting(staged, None).version] if staged.version.arrival else [])
            verdicts.append(Verdict("unchanged", before))
        else:
            verdicts.append(Verdict("loaded", commit.record(staged.succeeding(before) if before else staged)))
    kept = {verdict.version.id for verdict in verdicts}
    file_ids = {verdict.version.file_id for verdict in verdicts}
    # Files held for an earlier reload that was never finished would otherwise end up in a later one.
    first = min(staged.version.uploaded_at for staged in batch)
    overtaken = [v for v in files.with_status(commit.connection, dataset.key, "pending") if v.uploaded_at < first]
    gone = [version for version in (*live, *overtaken) if version.id not in kept]
    commit.retire(gone)
    verdicts += (Verdict("removed", version) for version in gone if version.file_id not in file_ids)
    commit.retire(
        version for version in files.with_status(commit.connection, dataset.key, "failed") if not version.retired
    )
    return verdicts
