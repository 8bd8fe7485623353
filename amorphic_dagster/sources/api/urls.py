"""Addresses: which are the same server, and how to show one."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote_plus, urlencode, urlsplit

from amorphic_dagster.errors import TerminalError

_PORTS = {"http": 80, "https": 443}


def origin(url: str) -> tuple[str, str, int]:
    try:
        parts = urlsplit(url)
        # Parsers disagree on where a host ends if there is a backslash.
        if parts.scheme in _PORTS and parts.hostname and "\\" not in parts.netloc:
            return parts.scheme, parts.hostname, parts.port or _PORTS[parts.scheme]
    except ValueError:
        pass
    raise TerminalError("an address is not of the form https://host/path")


def label(url: str) -> str:
    """Without the login and the query, where secrets go."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def with_params(url: str, params: Mapping[str, Any]) -> str:
    """These in place of their namesakes. The rest of the query stays as it is spelt."""
    if not params:
        return url
    parts = urlsplit(url)
    kept = [pair for pair in parts.query.split("&") if pair and unquote_plus(pair.partition("=")[0]) not in params]
    spelt = {name: str(value).lower() if isinstance(value, bool) else value for name, value in params.items()}
    return parts._replace(query="&".join([*kept, urlencode(spelt, doseq=True)])).geturl()
