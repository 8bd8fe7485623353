"""Commits a job's writes, properties and progress together, or none of them."""

import shutil
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path

from amorphic_dagster.errors import TerminalError, TransientError, counted, listed
from amorphic_dagster.lake.file_names import identify
from amorphic_dagster.lake.ledger import files
from amorphic_dagster.lake.ledger.commits import Commit, Staged
from amorphic_dagster.lake.ledger.files import Version
from amorphic_dagster.lake.ledger.leases import Lease
from amorphic_dagster.lake.ledger.outcomes import record_outcome
from amorphic_dagster.lake.ledger.progress import Progress
from amorphic_dagster.lake.staging import Stager
from amorphic_dagster.nodes.context import NodeContext, NodeResult
from amorphic_dagster.scripting.exchange import Journal, Write
from amorphic_dagster.scripting.increments import refuse_corrected_input
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.job import WriteMode
from amorphic_dagster.spec.nodes.base import Flow
from amorphic_dagster.spec.write_rules import Effect, Reading, write_effect


@dataclass
class JobCommit:
    context: NodeContext
    name: str  # of the job, or of a node that writes as a job does
    write_mode: WriteMode | None
    flow: Flow
    journal: Journal
    lease: Lease
    settings: str

    @property
    def _producer(self) -> str:
        return str(self.flow.producer)

    @cached_property
    def _reading(self) -> Reading:
        if any(read.new_only for read in self.journal.reads):
            return Reading.NEW
        return Reading.ALL if self.journal.reads else Reading.NOTHING

    @property
    def _refreshing(self) -> bool:
        # Only progress can be forgotten. What other jobs append could not be made again.
        return self.context.run.full_refresh and self._reading is Reading.NEW

    def commit(self) -> NodeResult:
        effects = {target.key: effect for target in self.flow.writes if (effect := self._effect(target))}
        # An empty increment would wake every sensor downstream for nothing.
        writes = [write for write in self.journal.writes if write.rows != 0 or effects[write.dataset] is not Effect.ADD]
        staged = [self._stage(write, number) for number, write in enumerate(writes, 1)]
        if any(item.version.status == "failed" for item in staged):
            raise self._rejection(staged)
        result = NodeResult(_summary([item.version for item in staged]), self.journal.properties)
        inputs = {version_id for read in self.journal.reads for version_id in read.version_ids}
        with self.context.lake.commit(self.context.author) as commit:
            self.lease.confirm(commit.connection)
            self._advance(commit, starts_over=self._refreshing or bool(set(effects.values()) - {Effect.ADD}))
            for key, effect in effects.items():
                self._make_room(commit, key, effect)
            for item in staged:
                commit.record(self._in_place_of_namesake(commit, item), inputs)
            # With the data, so that a run killed just after this is not repeated on resume.
            record_outcome(commit.connection, result.outcome(self.context))
        return result

    def _effect(self, target: Dataset) -> Effect | None:
        if not any(write.dataset == target.key for write in self.journal.writes):
            return Effect.REPLACE_OWN if self._refreshing else None
        effect = write_effect(f"'{self.name}'", self._reading, self.write_mode, target)
        return Effect.REPLACE_OWN if self._refreshing else effect

    def _stage(self, write: Write, number: int) -> Staged:
        target = self.context.lake.project.datasets[write.dataset]
        stager = Stager(self.context.lake, target, self._producer)
        if write.name:
            return stager.file(identify(target, write.name, {}), partial(shutil.move, write.path))
        stem = f"{self.name}-{datetime.now(UTC):%Y%m%dT%H%M%S}-{self.context.run.id[:8]}-{number}"
        return stager.rows(stem, Path(write.path))

    def _rejection(self, staged: list[Staged]) -> TerminalError:
        """Keep the rejected files for inspection, and drop the rest."""
        lake = self.context.lake
        rejected = [item for item in staged if item.version.status == "failed"]
        with lake.commit(self.context.author) as commit:
            for item in rejected:
                commit.record(item.but(error=self.context.properties.without_secrets(str(item.version.error))))
        for version in (item.version for item in staged if item.version.status != "failed"):
            lake.storage.discard(version.location, version.table_location)
        reasons = (f"{item.version.dataset}: {item.version.error}" for item in rejected)
        return TerminalError(f"nothing was committed, because a write was rejected by {listed(reasons, 5, '; ')}")

    def _advance(self, commit: Commit, starts_over: bool) -> None:
        for source in self.flow.reads:
            progress = Progress(commit.connection, self._producer, source.key)
            reads = [read for read in self.journal.reads if read.new_only and read.dataset == source.key]
            if starts_over:
                progress.reset()
            if not reads:
                continue
            refuse_corrected_input(progress, source)
            taken = files.by_ids(commit.connection, {version_id for read in reads for version_id in read.version_ids})
            if replaced := [version.label for version in taken if version.retired == "replaced"]:
                raise TransientError(f"{listed(replaced)} was replaced while the job ran; nothing was committed")
            progress.finish((version.id for version in taken), self.settings)

    def _make_room(self, commit: Commit, target: str, effect: Effect) -> None:
        failed = files.with_status(commit.connection, target, "failed")
        commit.retire(version for version in failed if version.producer == self._producer and not version.retired)
        if effect is Effect.REPLACE_ALL:
            commit.retire(files.live(commit.connection, target))
        elif effect is Effect.REPLACE_OWN:
            commit.retire(v for v in files.made_by(commit.connection, self._producer) if v.dataset == target)

    def _in_place_of_namesake(self, commit: Commit, item: Staged) -> Staged:
        if self.context.lake.project.datasets[item.version.dataset].same_name != "replace":
            return item
        loaded = [
            version for version in files.namesakes(commit.connection, item.version) if version.status == "completed"
        ]
        commit.retire(loaded[-1:])
        return item.succeeding(loaded[-1]) if loaded else item


def _summary(written: list[Version]) -> str:
    parts = []
    for dataset in dict.fromkeys(version.dataset for version in written):
        rows = [version.rows for version in written if version.dataset == dataset]
        amount = counted(len(rows), "file") if None in rows else counted(sum(filter(None, rows)), "row")
        parts.append(f"{amount} to {dataset}")
    return f"wrote {', '.join(parts) or 'nothing'}"
