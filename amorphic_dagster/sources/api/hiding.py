"""Which parts of a request are secrets."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, unquote_plus, urlsplit

from pydantic import SecretStr

from amorphic_dagster.sources.secrets import Secrets

_SECRET_NAME = re.compile(
    r"authorization|(^|api|app|access|subscription).?key$|token|secret|passw|^sig$|signature|cookie|credential", re.I
)


@dataclass(frozen=True)
class Hiding:
    secrets: Secrets

    def add(self, value: str) -> str:
        for part in {value.strip(), value.strip().rpartition(" ")[2]}:  # `Bearer abc` is echoed as `abc`
            for form in (part, escaped := json.dumps(part)[1:-1], escaped.replace("/", "\\/")):
                self.secrets.hide(form)
        return value

    def reveal(self, secret: SecretStr | None) -> str:
        return self.add(self.secrets.read(secret.get_secret_value())) if secret else ""

    def filled(self, value: Any, name: str = "") -> Any:
        """With the environment read. What came from there is a secret, as is what has the name of one."""
        if isinstance(value, Mapping):
            return {key: self.filled(item, str(key)) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.filled(item, name) for item in value]
        if not isinstance(value, str):
            return value
        return self.add(self.secrets.read(value)) if _SECRET_NAME.search(name) else self.secrets.read(value)

    def url(self, written: str) -> str:
        url = self.secrets.read(written)
        for name, value in parse_qsl(url.partition("?")[2]):
            if _SECRET_NAME.search(name):
                self.add(value)
        return url

    def is_secret(self, text: str) -> bool:
        return self.secrets.scrub(text) != text

    def removed_from(self, url: str) -> str:
        """Servers copy a request's query, key and all, into their links."""
        parts = urlsplit(url)
        kept = [pair for pair in parts.query.split("&") if not self.is_secret(f"{pair} {unquote_plus(pair)}")]
        return parts._replace(query="&".join(kept)).geturl()
