"""Requests to one API. Its credentials, headers and body go to the server of its `url` and to no other."""

import json
from collections.abc import Callable, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urljoin, urlsplit

from amorphic_dagster.errors import SetupError, TerminalError
from amorphic_dagster.sources.api.hiding import Hiding
from amorphic_dagster.sources.api.replies import Reply
from amorphic_dagster.sources.api.signing import Credentials
from amorphic_dagster.sources.api.transport import Answer, Transport
from amorphic_dagster.sources.api.urls import label, origin, with_params
from amorphic_dagster.sources.secrets import Secrets
from amorphic_dagster.spec.datasources.api import ApiSource

MOST_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)


class Refused(TerminalError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Client:
    def __init__(self, source: ApiSource, root: Path, secrets: Secrets, warn: Callable[[str], None]) -> None:
        self._source, self._scrub, self._warn = source, secrets.scrub, warn
        self._hiding = hiding = Hiding(secrets)
        url = hiding.url(source.url)
        self._origin = origin(url)
        self.url = with_params(url, hiding.filled(source.params))
        self._headers = {name: value.strip() for name, value in hiding.filled(source.headers).items()}
        self._body = hiding.filled(source.body)
        if source.ca_file and not (root / source.ca_file).is_file():
            raise SetupError(f"there is no `ca_file` {root / source.ca_file}")
        self._transport = Transport(source.ca_file and str(root / source.ca_file), source.request_retries, self._warn)
        self._credentials = Credentials(source.auth, url, hiding, self._transport)
        self._strangers: set[tuple[str, str, int]] = set()

    def close(self) -> None:
        self._transport.close()

    @property
    def public_url(self) -> str:
        """What stays the same when a key is changed."""
        return f"{label(self.url)}?{urlsplit(self._hiding.removed_from(self.url)).query}".removesuffix("?")

    def get(self, query: Mapping[str, Any], in_body: Mapping[str, Any], link: str | None = None) -> Reply:
        """The datasource's request with these values added, or the one to a link that the server gave."""
        url, method = link or with_params(self.url, query), self._source.method
        body = _with_values(self._body, in_body) if method == "POST" else None
        for _ in range(MOST_REDIRECTS + 1):
            answer = self._send(method, url, body)
            if answer.status not in _REDIRECTS or "Location" not in answer.headers:
                return self._reply(url, answer)
            url = self.resolve(url, answer.headers["Location"])
            if answer.status == 303:
                method, body = "GET", None
        raise TerminalError(f"{label(url)} redirects more than {MOST_REDIRECTS} times")

    def resolve(self, base: str, link: str) -> str:
        try:
            url = urljoin(base, link)
        except ValueError:
            url = ""
        scheme, host, port = origin(url)
        # A server behind a proxy often takes itself for http.
        if (scheme, port) == ("http", 80) and self._origin == ("https", host, 443):
            return urlsplit(url)._replace(scheme="https", netloc=urlsplit(self.url).netloc).geturl()
        if scheme == "http" and origin(base)[0] == "https":
            raise TerminalError(f"{label(base)} leads to {label(url)}, which is not encrypted, and was not followed")
        return self._with_own_secrets(url) if self._is_own(url) else url

    def _is_own(self, url: str) -> bool:
        scheme, host, port = origin(url)
        return self._origin == (scheme, host, port) or (self._origin, scheme, port) == (
            ("http", host, 80),
            "https",
            443,
        )

    def _with_own_secrets(self, url: str) -> str:
        """Some servers leave the key out of their links, and still want it."""
        has = parse_qs(urlsplit(url).query, keep_blank_values=True)
        ours = parse_qs(urlsplit(self.url).query).items()
        return with_params(url, {k: v for k, v in ours if k not in has and self._hiding.is_secret(v[0])})

    def _send(self, method: str, url: str, body: Any) -> Answer:
        headers = {"Accept": "application/json" if self._source.format == "json" else "*/*"}
        if not self._is_own(url):
            if body is not None or self._hiding.is_secret(urlsplit(url).path):
                what = "a secret in the path" if body is None else "the `body`"
                raise TerminalError(f"the API leads to {label(url)}, another server, which is not sent {what}")
            if origin(url) not in self._strangers:
                self._strangers.add(origin(url))
                self._warn(f"The API leads to {label(url)}, another server, which is asked without credentials.")
            return self._transport.send(method, self._hiding.removed_from(url), headers=headers)
        data = None if body is None else json.dumps(body, default=str)
        options = {
            "data": data,
            "headers": headers | ({"Content-Type": "application/json"} if data else {}) | self._headers,
        }
        answer = self._transport.send(method, url, self._credentials, **options)
        if answer.status == 401 and self._credentials.renew():
            answer = self._transport.send(method, url, self._credentials, **options)
        return answer

    def _reply(self, url: str, answer: Answer) -> Reply:
        kind = answer.headers.get("Content-Type", "").lower()
        if answer.status == 204:
            return Reply(url, b"", kind, answer.next_link, is_empty=True)
        if answer.status in (200, 201, 203, 206):
            return Reply(url, answer.content, kind, answer.next_link, total=answer.headers.get("X-Total-Count", ""))
        said = " ".join(self._scrub(answer.content[: 2**16].decode(errors="replace")).split())[:200]
        message = f"{label(url)} answered {answer.status}{f' ({said!r})' if said else ''}"
        if answer.status in (401, 403):
            raise SetupError(f"{message}; {'check `auth`' if self._is_own(url) else 'only `url` gets the credentials'}")
        raise Refused(answer.status, f"{message}; check `url`, `params` and `pagination`")


def _with_values(body: Any, values: Mapping[str, Any]) -> Any:
    """A name such as `variables.after` is a path into the body."""
    body = deepcopy(body or {})
    for path, value in values.items():
        *steps, last = path.split(".")
        place = body
        for step in steps:
            place = place.setdefault(step, {})
        place[last] = value
    return body
