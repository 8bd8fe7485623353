"""The runner of every per-file node: selection, concurrency, reuse of results, commits and progress."""

import time
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime

from amorphic_dagster.errors import BadFile, SetupError, TransientError, UsageError, counted, listed
from amorphic_dagster.lake.kept_calls import KeptCalls
from amorphic_dagster.lake.ledger import leases
from amorphic_dagster.lake.ledger.commits import Commit, Staged
from amorphic_dagster.lake.ledger.files import Version
from amorphic_dagster.lake.ledger.progress import Progress, Work
from amorphic_dagster.lake.results import KeptResult, find_results, load_json, record_results, store_json
from amorphic_dagster.lake.staging import Stager
from amorphic_dagster.nodes.context import NodeContext, NodeResult
from amorphic_dagster.nodes.file_outputs import stage_outputs
from amorphic_dagster.nodes.file_replacing import Replacer
from amorphic_dagster.nodes.file_selection import select
from amorphic_dagster.nodes.file_tasks import FileCall, FileTask, Usage, once_for
from amorphic_dagster.nodes.settings_keys import settings_key, stale_note
from amorphic_dagster.services.cancellation import Cancellation
from amorphic_dagster.spec.nodes.per_file import FileNode

LOG_EVERY_SECONDS = 10


@dataclass
class Handled:
    """What came of the files that share one content, and so one call."""

    new_result: KeptResult | None = None
    usage: Usage = field(default_factory=Usage)
    made: list[tuple[Work, list[Staged]]] = field(default_factory=list)
    failed: list[tuple[Work, Exception]] = field(default_factory=list)
    mates: list[Work] = field(default_factory=list)  # further files that the outputs were made from


def run_per_file(node: FileNode, context: NodeContext, task: FileTask) -> NodeResult:
    return _TaskRunner(node, context, task).run()


class FileRunner(ABC):
    """All but the work itself, for a node that does not take its files one at a time."""

    calls_a_service = True

    def __init__(self, node: FileNode, context: NodeContext) -> None:
        filled = {name: context.properties.fill(getattr(node, name)) for name in node.TEMPLATED}
        self.node, self.context = node.model_copy(update=filled), context
        self.settings = settings_key(context.lake.project, node)
        self.lake = context.lake
        flow = self.lake.project.flow(context.run.workflow, node)
        self.producer, self.source, self.target = str(flow.producer), flow.reads[0], flow.writes[0]
        self.replacer = Replacer(self.lake, node, self.producer)
        self.stager = Stager(self.lake, self.target, self.producer)
        self.cancellation, self.kept_calls = Cancellation(), KeptCalls(self.lake)
        self.stopped: str | None = None
        self.counts: Counter[str] = Counter()
        self.failures: list[str] = []
        self.notes: list[str] = []
        self._logged = time.monotonic()

    def run(self) -> NodeResult:
        def say_waiting() -> None:
            self.context.run.log.info(f"{self.node.name}: waiting for another {self.node.type} of {self.source.ref}")

        with leases.hold(self.lake.ledger, self._lease_key, say_waiting) as self.lease:
            started = datetime.now(UTC)
            with self.lake.ledger.write() as connection:
                progress = Progress(connection, self.producer, self.source.key)
                progress.catch_up()
                selection = select(progress, self.node, self.settings, self.context.run)
            self.notes.append(selection.passed_over)
            try:
                self._work_through(selection.work)
            except SetupError as error:
                self.stopped = str(error)
            finally:
                self._retire_superseded()
        return self._result({"checkpoint_for_target_dataset_utc": started.isoformat().replace("+00:00", "Z")})

    @property
    def _lease_key(self) -> str:
        """Wider than this node, so that two workflows over the same files share results instead of racing for them."""
        return f"{self.node.type}:{self.source.key}"

    @abstractmethod
    def _work_through(self, work: list[Work]) -> None: ...

    def _show_progress(self, total: int) -> None:
        if time.monotonic() - self._logged > LOG_EVERY_SECONDS:
            self._logged = time.monotonic()
            self.context.run.log.info(f"{self.node.name}: {self.counts['done']:,} of {total:,} files done")

    def _commit(self, batch: list[Handled], also: Callable[[Commit], None] = lambda _: None) -> None:
        unused: list[Version] = []
        with self.lake.commit(self.context.author) as commit:
            self.lease.confirm(commit.connection)
            progress = Progress(commit.connection, self.producer, self.source.key)
            record_results(commit.connection, (handled.new_result for handled in batch if handled.new_result))
            for handled in batch:
                mates = [mate.version.id for mate in handled.mates]
                for item, outputs in handled.made:
                    as_before = item.settings == self.settings
                    unused += self.replacer.replace(commit, item.version, outputs, as_before, mates)
                    self.counts["set_aside"] += sum(output.version.rows_set_aside or 0 for output in outputs)
                self._note(progress, [*(item for item, _ in handled.made), *handled.mates], handled.failed)
                self.counts["calls"] += bool(handled.new_result) and handled.usage.called
            also(commit)
        for version in unused:
            self.lake.storage.discard(*version.locations)

    def _note(self, progress: Progress, done: list[Work], failed: Iterable[tuple[Work, Exception]]) -> None:
        progress.finish((item.version.id for item in done), self.settings)
        self.counts["done"] += len(done)
        for item, error in failed:
            reason = self.context.properties.without_secrets(str(error) or type(error).__name__)
            progress.fail(item, reason, self.settings, transient=not isinstance(error, BadFile))
            self.failures.append(f"{item.version.label}: {reason}")

    def _retire_superseded(self) -> None:
        """Last, so that a corrected file's output takes the old one's place in one commit where it can."""
        with self.lake.commit(self.context.author) as commit:
            progress = Progress(commit.connection, self.producer, self.source.key)
            gone = {item.version.id: item.version.file_id for item in progress.in_state("superseded")}
            self.counts["retired"] = self.replacer.retire_made_from(commit, gone)
            progress.forget(gone)

    def _result(self, properties: dict[str, str]) -> NodeResult:
        done, calls = self.counts["done"], self.counts["calls"]
        numbers = {"files_processed": done, "files_failed": len(self.failures), "service_calls": calls}
        properties |= {f"{self.node.name}.{name}": str(number) for name, number in numbers.items()}
        message = f"{counted(done, 'file')} processed"
        if done and self.calls_a_service:
            message += f", {counted(calls, 'service call')}"
        if self.counts["retired"]:
            message += f", {counted(self.counts['retired'], 'output')} of replaced files retired"
        if self.counts["set_aside"]:
            message += f", {counted(self.counts['set_aside'], 'row')} set aside"
        if self.replacer.overwritten:
            message += f", {counted(self.replacer.overwritten, 'output')} of another node replaced"
        message += "".join(f"; {note}" for note in self.notes if note)
        message += stale_note(self.context, self.producer, self.source.key, self.settings)
        if not self.failures and not self.stopped:
            return NodeResult(message, properties)
        if self.failures:
            message += f"; {len(self.failures):,} failed: {listed(sorted(self.failures), 20, '; ')}"
        if self.stopped:
            message = f"{self.stopped} ({message} before that)" if done or self.failures else self.stopped
        return NodeResult(message, properties, "partial" if done else "failure")


class _TaskRunner(FileRunner):
    def __init__(self, node: FileNode, context: NodeContext, task: FileTask) -> None:
        super().__init__(node, context)
        self.task = task

    def _work_through(self, work: list[Work]) -> None:
        groups: dict[str, list[Work]] = defaultdict(list)
        for item in work:
            groups[self.task.key(self.node, item.version)].append(item)
        with self.lake.ledger.read() as connection:
            kept = find_results(connection, groups)
        with closing(self._as_handled([(key, items, kept.get(key)) for key, items in groups.items()])) as batches:
            for batch in batches:
                self._commit(batch)
                self._show_progress(len(work))

    def _as_handled(
        self, groups: list[tuple[str, list[Work], KeptResult | None]]
    ) -> Generator[list[Handled], None, None]:
        """Whatever has finished, as soon as anything has. A set-up error ends it, after what was already paid for."""
        waiting = groups[::-1]
        running: set[Future[Handled]] = set()
        stop: BaseException | None = None
        pool = ThreadPoolExecutor(self.task.concurrency)
        try:
            while running or (waiting and not stop):
                while waiting and not stop and len(running) < self.task.concurrency:
                    running.add(pool.submit(self._handle, *waiting.pop()))
                done, running = wait(running, return_when=FIRST_COMPLETED)
                stop = stop or next(filter(None, (future.exception() for future in done)), None)
                yield [future.result() for future in done if not future.exception()]
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            self.cancellation.cancel()
        if stop:
            raise stop

    def _handle(self, key: str, items: list[Work], kept: KeptResult | None) -> Handled:
        handled, version = Handled(), items[0].version
        once = handled.usage.watching(once_for(self.kept_calls, self.node, self.task.engine, version))
        try:
            if kept:
                result = load_json(self.lake, kept.location)
            else:
                with self.lake.local_copy(version.location) as path:
                    call = FileCall(path, key, self.cancellation, once, version=version, usage=handled.usage)
                    result = self.task.call(call)
                handled.new_result = KeptResult(key, version.sha256, store_json(self.lake, "results", result))
        except (SetupError, UsageError):
            raise
        except Exception as error:
            handled.failed = [(item, error) for item in items]
            return handled
        for item in items:
            try:
                outputs = self.task.outputs(item.version, result)
                handled.made.append((item, stage_outputs(self.stager, item.version, outputs)))
            except (BadFile, TransientError) as error:
                handled.failed.append((item, error))
        return handled
