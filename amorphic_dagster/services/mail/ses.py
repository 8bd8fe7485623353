"""Mail through Amazon SES."""

from dataclasses import dataclass
from email.message import EmailMessage
from functools import cached_property
from typing import Any

from botocore.exceptions import ConnectionError as NotConnected

from amorphic_dagster.errors import AmorphicError, BadFile, TerminalError
from amorphic_dagster.services import aws
from amorphic_dagster.services.mail import PartlySent
from amorphic_dagster.services.mail.messages import envelope
from amorphic_dagster.spec.mail_settings import Email

MOST_RECIPIENTS = 50


@dataclass(frozen=True)
class Ses:
    settings: Email

    @cached_property
    def client(self) -> Any:
        client = aws.client("sesv2", self.settings.region)
        client.meta.events.register_first("needs-retry.sesv2.SendEmail", _retry_only_if_unsent)
        return client

    def send(self, message: EmailMessage) -> None:
        recipients, content = envelope(message)
        for start in range(0, len(recipients), MOST_RECIPIENTS):
            try:
                self._send(recipients[start : start + MOST_RECIPIENTS], content)
            except AmorphicError as error:
                if start:
                    raise PartlySent(
                        f"{error}; the first {start} recipients have the mail", recipients[:start]
                    ) from None
                raise

    def _send(self, recipients: list[str], content: bytes) -> None:
        settings = self.settings
        try:
            with aws.aws_errors("SES", bad_file=("MessageRejected",)):
                self.client.send_email(
                    FromEmailAddress=settings.sender,
                    Destination={"ToAddresses": recipients},  # the envelope: readers see the message's own headers
                    Content={"Raw": {"Data": content}},
                    **({"ConfigurationSetName": settings.configuration_set} if settings.configuration_set else {}),
                )
        except BadFile as error:
            raise TerminalError(
                f"{error}; SES must have verified the sender and, while the account is in its sandbox, each recipient"
            ) from None


def _retry_only_if_unsent(response: Any, caught_exception: Exception | None, **_: Any) -> bool | None:
    """SendEmail takes no token, so after a lost reply or a server error a retry could send twice.

    False stops botocore's retries, and None leaves the choice to it.
    """
    is_unsent = isinstance(caught_exception, NotConnected) or (response and response[0].status_code < 500)
    return None if is_unsent else False
