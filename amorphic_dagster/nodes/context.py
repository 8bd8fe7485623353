"""What a node is given, and what it gives back."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger.commits import Author
from amorphic_dagster.lake.ledger.outcomes import NodeStatus, Outcome
from amorphic_dagster.nodes.launching import Launcher
from amorphic_dagster.nodes.node_logs import Stream, keep_line, log_file
from amorphic_dagster.nodes.properties import Properties
from amorphic_dagster.spec.workflow import Workflow


@dataclass(frozen=True)
class Run:
    """One run of one workflow."""

    id: str
    lake: Lake
    workflow: Workflow
    launcher: Launcher
    log: logging.Logger
    services: Mapping[str, Any] = field(default_factory=dict)
    earlier: Sequence[str] = ()  # the run that this one re-executes, then that run's, and so on
    resuming: bool = False  # keep what succeeded in those
    properties: Mapping[str, str] = field(default_factory=dict)
    arguments: Mapping[str, str] = field(default_factory=dict)  # for its jobs, over their own and their nodes'
    retry_failed: bool = False
    full_refresh: bool = False
    accept_missing_inputs: bool = False


@dataclass(frozen=True)
class NodeContext:
    run: Run
    author: Author
    properties: Properties
    parents: list[Outcome]

    @property
    def lake(self) -> Lake:
        return self.run.lake

    def output(self, stream: Stream, line: str, echo: bool = True) -> None:
        """Show a line without its secrets, and keep it for `amorphic logs`. Any thread may call this."""
        path = log_file(self.lake.project, self.run.id, str(self.author.node))
        keep_line(path, stream, self.properties.without_secrets(line), echo)


@dataclass(frozen=True)
class NodeResult:
    message: str
    properties: dict[str, str] = field(default_factory=dict)
    status: NodeStatus = "success"

    def outcome(self, context: NodeContext) -> Outcome:
        message = context.properties.without_secrets(self.message)
        return Outcome(context.run.id, str(context.author.node), self.status, message, context.run.id, self.properties)
