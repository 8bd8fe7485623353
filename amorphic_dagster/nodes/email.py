"""The `email` node."""

import re
from email.message import EmailMessage
from email.utils import formataddr, formatdate, getaddresses, make_msgid

from amorphic_dagster.errors import TerminalError, shown
from amorphic_dagster.nodes.context import NodeContext, NodeResult
from amorphic_dagster.nodes.properties import NOT_SET, Properties
from amorphic_dagster.services.mail import Mailer
from amorphic_dagster.spec.nodes.mail import EmailNode

_ADDRESS = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w.-]+")


def run(node: EmailNode, context: NodeContext) -> NodeResult:
    properties = context.properties
    recipients = [address for field in node.to for address in _addresses(_text(field, properties))]
    if not recipients:
        raise TerminalError(f"there is no recipient: {', '.join(node.to)} is empty or not set")
    message = EmailMessage()
    message["From"] = context.lake.project.settings.email.sender
    message["To"] = ", ".join(dict.fromkeys(recipients))
    # A line break would start another header, and `=?` an encoded word, which may hold one.
    message["Subject"] = " ".join(_text(node.subject, properties).split()).replace("=?", "= ?")
    message["Date"] = formatdate(usegmt=True)
    message["Message-ID"] = make_msgid(domain="amorphic.invalid")
    message.set_content(_text(node.body, properties))
    mailer: Mailer = context.run.services["email"]
    mailer.send(message)
    return NodeResult(f"sent to {message['To']}")


def _text(field: str, properties: Properties) -> str:
    return properties.get(field) if field in properties else properties.fill(field)


def _addresses(text: str) -> list[str]:
    """One address, or several as `a@x, b@x` or, as Amorphic has it, `['a@x', 'b@x']`."""
    text = text.replace(NOT_SET, "").strip()
    if text.startswith("[") and text.endswith("]"):
        text = ",".join(item.strip().strip("'\"") for item in text[1:-1].split(","))
    if not (text := text.replace(";", ",").strip(", ")):
        return []
    found = getaddresses([text])
    if len(text.splitlines()) > 1 or "=?" in text or not all(_ADDRESS.fullmatch(address) for _, address in found):
        raise TerminalError(f"{shown(text)} is neither a list of mail addresses nor the name of a property")
    return [formataddr(pair) for pair in found]
