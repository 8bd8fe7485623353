"""Takes files into a dataset: stages them, commits them in batches, and tidies up."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from amorphic_dagster.errors import TransientError, UsageError
from amorphic_dagster.lake import admission
from amorphic_dagster.lake.admission import Verdict
from amorphic_dagster.lake.file_names import Identity
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger import files
from amorphic_dagster.lake.ledger.commits import Author, Commit, Staged
from amorphic_dagster.lake.ledger.files import Version
from amorphic_dagster.lake.staging import Stager
from amorphic_dagster.spec.dataset import Dataset

# A commit waits for the disk, so small files share one. A kill costs at most this much repeated checking.
BATCH_SECONDS = 2.0


class NotReady(TransientError):
    """Raised by an arrival's `fetch` when that file cannot be had now, and the others can."""


@dataclass(frozen=True)
class Arrival:
    identity: Identity
    fetch: Callable[[Path], object]  # copies the bytes to that path


@dataclass
class Intake:
    lake: Lake
    dataset: Dataset
    author: Author = field(default_factory=Author)
    replace: bool = False
    on_verdict: Callable[[Verdict], None] = lambda _: None

    def __post_init__(self) -> None:
        if self.dataset.is_view:
            raise UsageError(f"{self.dataset.ref} is a view, and takes no files")
        self._stager = Stager(self.lake, self.dataset)

    def take(self, arrivals: list[Arrival], hold: bool = False) -> list[Verdict]:
        """For a reload dataset, one call that does not hold is one reload."""
        is_reload = self.dataset.update == "reload"
        if not is_reload:
            return self._in_batches(self._stage(arrivals, hold, self._is_loaded), self._admit)
        if hold:
            return self._in_batches(self._stage(arrivals, hold), admission.hold_for_reload)
        return self._reload([self._stager.file(arrival.identity, arrival.fetch) for arrival in arrivals])

    def _stage(
        self, arrivals: list[Arrival], hold: bool, is_known: Callable[[Version], bool] = lambda _: False
    ) -> Iterator[Staged]:
        for arrival in arrivals:
            with suppress(NotReady):
                yield self._stager.file(arrival.identity, arrival.fetch, hold, is_known)

    def take_pending(self, also: Callable[[Commit], None] = lambda _: None) -> list[Verdict]:
        """Load what was held, or waited for a choice. `also` joins the commit of a reload."""
        with self.lake.ledger.read() as connection:
            pending = files.with_status(connection, self.dataset.key, "pending")
        if self.dataset.update == "reload":
            staged = [Staged(v).but(status="failed") if v.error else self._stager.stored(v) for v in pending]
            return self._reload(staged, also)
        return self._in_batches(map(self._stager.stored, pending), self._admit)

    def _admit(self, commit: Commit, staged: Staged) -> Verdict:
        return admission.admit(commit, self.dataset, staged, self.replace)

    def _is_loaded(self, version: Version) -> bool:
        with self.lake.ledger.read() as connection:
            others = files.namesakes(connection, version)
        twins = (other for other in others if other.status == "completed" and other.sha256 == version.sha256)
        return any(admission.stands_for_resend(twin, self.dataset, self.replace) for twin in twins)

    def _reload(self, batch: list[Staged], also: Callable[[Commit], None] = lambda _: None) -> list[Verdict]:
        with self.lake.commit(self.author) as commit:
            whole = batch and len(_still_waiting(commit, batch)) == len(batch)
            verdicts = admission.reload(commit, self.dataset, batch) if whole else []
            also(commit)
        return self._finish(batch, verdicts)

    def _in_batches(self, staged: Iterable[Staged], decide: Callable[[Commit, Staged], Verdict]) -> list[Verdict]:
        verdicts: list[Verdict] = []
        for batch in _by_time(staged):
            with self.lake.commit(self.author) as commit:
                decided = [decide(commit, item) for item in _still_waiting(commit, batch)]
            verdicts += self._finish(batch, decided)
        return verdicts

    def _finish(self, batch: list[Staged], verdicts: list[Verdict]) -> list[Verdict]:
        used = {place for verdict in verdicts for place in (verdict.version.location, verdict.version.table_location)}
        for version in (staged.version for staged in batch):
            new = {version.table_location, None if version.arrival else version.location}
            self.lake.storage.discard(*new - used)
        for verdict in verdicts:
            self.on_verdict(verdict)
        return verdicts


def _still_waiting(commit: Commit, batch: list[Staged]) -> list[Staged]:
    """Without the pending files that another process settled while these were being checked."""
    known = files.by_ids(commit.connection, [staged.version.id for staged in batch if staged.version.arrival])
    settled = {version.id for version in known if version.status != "pending"}
    return [staged for staged in batch if staged.version.id not in settled]


def _by_time(staged: Iterable[Staged]) -> Iterator[list[Staged]]:
    batch: list[Staged] = []
    started = time.monotonic()
    for item in staged:
        batch.append(item)
        if time.monotonic() - started > BATCH_SECONDS:
            yield batch
            batch, started = [], time.monotonic()
    if batch:
        yield batch
