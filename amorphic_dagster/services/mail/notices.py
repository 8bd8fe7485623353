"""Mail that the product sends of its own accord, outside any `email` node."""

from collections.abc import Sequence
from email.message import EmailMessage

from amorphic_dagster.services.backends import chosen_backend
from amorphic_dagster.spec.project import Project


def send_notice(project: Project, to: Sequence[str], subject: str, body: str) -> None:
    message = EmailMessage()
    message["From"], message["To"] = project.settings.email.sender, ", ".join(to)
    message["Subject"] = " ".join(subject.split())
    message.set_content(body)
    chosen_backend(project, "email").open(project).send(message)
