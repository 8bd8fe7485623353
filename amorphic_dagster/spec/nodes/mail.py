"""The `email` node's settings."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from amorphic_dagster.spec.model import Texts
from amorphic_dagster.spec.nodes.base import Node

if TYPE_CHECKING:
    from amorphic_dagster.spec.project import Project


class EmailNode(Node):
    """Sends one mail."""

    TEMPLATED = ("to", "subject", "body")
    ALIASES: ClassVar[Mapping[str, str]] = {
        "email_recipient": "to",
        "email_to": "to",
        "email_subject": "subject",
        "email_body": "body",
        "EmailRecipient": "to",
        "EmailSubject": "subject",
        "EmailBody": "body",
    }

    to: Texts = Field(min_length=1, description="Addresses, or a property that holds them.")
    subject: str
    body: str

    def services(self, project: "Project") -> tuple[str, ...]:
        return ("email",)


TYPES: dict[str, type[Node]] = {"email": EmailNode}
