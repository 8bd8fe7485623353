"""A worker's model calls are made by the run's own session, so one budget and one pace hold for a whole cluster."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from amorphic_dagster.services.cancellation import Cancellation
from amorphic_dagster.services.llm import Request
from amorphic_dagster.services.llm.session import Session

# A request and whether it has failed before, or the name of something to count.
Relayed = tuple[Request, bool] | str


@dataclass(frozen=True)
class Relay:
    """Stands where a worker's backend would."""

    engine: str
    names: tuple[str, ...]
    ask: Callable[[Relayed], Any]

    def models(self) -> list[str]:
        return list(self.names)


class RelayedSession(Session):
    def __init__(self, relay: Any, *arguments: Any) -> None:
        super().__init__(relay, *arguments)
        self._ask: Callable[[Relayed], Any] = relay.ask

    def finished_reply(self, request: Request, cancellation: Cancellation, failed_before: bool) -> str:
        return self._ask((request, failed_before))

    def count(self, name: str) -> None:
        self._ask(name)


def answer_relayed(session: Session, cancellation: Cancellation, asked: Relayed) -> str | None:
    if isinstance(asked, str):
        session.count(asked)
        return None
    return session.finished_reply(asked[0], cancellation, asked[1])
