"""Reads a datasource's secrets when they are used, and keeps them out of what is shown."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import quote, quote_plus, unquote

from amorphic_dagster.errors import AmorphicError, TerminalError
from amorphic_dagster.spec.templates import fill, variables_in

HIDDEN = "***"
_IN_URL = re.compile(r"://[^/:@]*:(.+)@|[?&;](?:password|pwd|[\w-]*(?:token|secret|key))=([^&;]+)", re.I)
# A shorter secret is hidden only where it stands alone, as it would otherwise garble every message.
_SHORTEST_ANYWHERE = 4


@dataclass
class Secrets:
    on_hide: Callable[[str], None] = lambda _: None
    _values: set[str] = field(default_factory=set)

    def read(self, text: str) -> str:
        """Fill in ${env:NAME}. What the environment gave is hidden from now on, as is a password inside a URL."""
        value = fill(text)
        for secret in (*variables_in(text).values(), *(found[1] or found[2] for found in _IN_URL.finditer(value))):
            self.hide(secret)
        return value

    def secret(self, text: str) -> str:
        """As `read`, for a value that is a secret even where the definition spells it out."""
        self.hide(value := self.read(text))
        return value

    def hide(self, value: str) -> None:
        for form in filter(None, {value, unquote(value), quote(value, safe=""), quote_plus(value), repr(value)[1:-1]}):
            self._values.add(form)
            self.on_hide(form)

    def scrub(self, text: str) -> str:
        found = sorted((value for value in self._values.copy() if value in text), key=len, reverse=True)
        forms = (re.escape(v) if len(v) >= _SHORTEST_ANYWHERE else rf"(?<!\w){re.escape(v)}(?!\w)" for v in found)
        return re.sub("|".join(forms), HIDDEN, text) if found else text

    @contextmanager
    def scrubbing(self) -> Iterator[None]:
        """An error leaves this block without its secrets, and without the errors behind it, which may hold them."""
        try:
            yield
        except AmorphicError as error:
            error.args = (self.scrub(str(error)),)
            raise error from None
        except Exception as error:
            raise TerminalError(self.scrub(f"unexpected {type(error).__name__}: {error}")) from None
