"""Language models. Nodes talk to one through a `Session`, which adds validation, pacing and a budget."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, runtime_checkable

from amorphic_dagster.errors import BadFile, SetupError, TransientError

Stop = Literal["finished", "length", "guardrail", "broken"]


@dataclass(frozen=True)
class Image:
    content: bytes = field(repr=False)
    format: Literal["png", "jpeg"] = "png"


@dataclass(frozen=True)
class Request:
    model: str
    instructions: str  # the system prompt; the same from call to call, so that it is cached
    data: tuple[str | Image, ...]  # the user's message
    schema: Mapping[str, Any] | None = None
    max_tokens: int = 4096
    repair: tuple[str, str] | None = None  # an earlier reply, and what was wrong with it

    @property
    def text(self) -> str:
        return "\n\n".join(part for part in self.data if isinstance(part, str))

    @property
    def images(self) -> list[Image]:
        return [part for part in self.data if isinstance(part, Image)]


@dataclass(frozen=True)
class Tokens:
    input: int = 0  # without those read from or written to the prompt cache
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


@dataclass(frozen=True)
class Reply:
    text: str
    stop: Stop = "finished"
    tokens: Tokens | None = None  # None if the server does not say


class Llm(Protocol):
    engine: str  # the backend, and those of its settings that shape replies

    def complete(self, request: Request) -> Reply:
        """One try. Raises one of the errors below, or a `SetupError` or `TransientError`."""


@runtime_checkable
class ListsModels(Protocol):
    def models(self) -> list[str]:
        """The names of those that the server offers. Raises a `SetupError` or `TransientError`."""


class Throttled(TransientError):
    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Unreachable(TransientError):
    """No connection could be made."""


class Lost(TransientError):
    """The request was sent and no whole reply came, so it may have been billed."""


class Refused(BadFile):
    """The server would not take this request."""


class TooLong(BadFile):
    """The request does not fit the model's context."""


class BadReply(BadFile):
    """The model replied, and the reply is no answer."""


class CutShort(BadReply):
    """The reply reached the token limit."""


class GuardrailHit(BadReply):
    """A guardrail or content filter stopped the request or the reply."""


class LimitReached(SetupError):
    """`max_cost` or `max_calls` allows no further call."""
