"""Sending mail."""

from collections.abc import Iterable
from email.message import EmailMessage
from typing import Protocol

from amorphic_dagster.errors import TerminalError


class Mailer(Protocol):
    def send(self, message: EmailMessage) -> None:
        """To all in To, Cc and Bcc. After any error but `PartlySent`, nobody is known to have the mail."""


class PartlySent(TerminalError):
    """Some recipients have the mail, and must not get it again."""

    def __init__(self, message: str, reached: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.reached = list(reached)
