"""Who a message is from, and whether the server that received it believes that."""

import re
from collections.abc import Collection
from email.message import Message
from email.utils import getaddresses

from amorphic_dagster.errors import shown
from amorphic_dagster.sources.mail.messages import raw_headers

_COMMENT_OR_QUOTE = re.compile(r'"(?:[^"\\]|\\.)*"|\((?:[^()\\]|\\.|\([^()]*\))*\)')
_DOMAIN = re.compile(r"(?:header\.[di]|smtp\.mailfrom|envelope-from)=(?:\S*@)?([\w.-]+)")


def sender_of(message: Message) -> str | None:
    """The one address in the one From header. A display name counts for nothing."""
    written = raw_headers(message, "from")
    found = [address for _, address in getaddresses(written)] if len(written) == 1 else []
    return found[0].lower() if len(found) == 1 and found[0].count("@") == 1 and found[0].isascii() else None


def is_allowed(sender: str | None, allowed: Collection[str]) -> bool:
    return sender is not None and (sender in allowed or f"@{sender.partition('@')[2]}" in allowed)


def failed_scan(message: Message) -> str | None:
    for kind, passing in (("virus", ("PASS", "DISABLED")), ("spam", ("PASS", "DISABLED", "GRAY", "PROCESSING_FAILED"))):
        for verdict in raw_headers(message, f"x-ses-{kind}-verdict"):
            if verdict.upper() not in passing:
                return f"its {kind} verdict is {shown(verdict)}"
    return None


def doubt_about(message: Message, sender: str) -> str | None:
    """The receiving server writes its results at the top. Any below may be the sender's own work."""
    results = _results(next(iter(raw_headers(message, "authentication-results")), ""))
    outcomes = {(method, outcome) for method, outcome, _ in results}
    if not results or (("dmarc", "pass") in outcomes and ("dmarc", "fail") not in outcomes):
        return None
    has_failure = any(outcome.endswith("fail") for _, outcome in outcomes)
    own = sender.partition("@")[2]
    # A pass for another domain proves nothing about the From line.
    is_proven = any(
        outcome == "pass" and (_aligned(domain, own) if domain else not has_failure) for _, outcome, domain in results
    )
    if is_proven and ("dmarc", "fail") not in outcomes:
        return None
    return f"nothing proves that it is from {own} ({', '.join(sorted('='.join(pair) for pair in outcomes))})"


def _results(header: str) -> list[tuple[str, str, str | None]]:
    """Each method, its outcome, and the domain that it speaks for. SES parts a result's details with semicolons."""
    pieces = re.split(r"(?:^|;)\s*(spf|dkim|dmarc)=(\w+)", _COMMENT_OR_QUOTE.sub("", header.lower()))[1:]
    domains = (found[1] if (found := _DOMAIN.search(details)) else None for details in pieces[2::3])
    return list(zip(pieces[::3], pieces[1::3], domains, strict=True))


def _aligned(one: str, other: str) -> bool:
    return one == other or one.endswith(f".{other}") or (other.endswith(f".{one}") and "." in one)
