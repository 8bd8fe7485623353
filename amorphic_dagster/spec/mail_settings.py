"""`email` in amorphic.yaml."""

from typing import Literal

from amorphic_dagster.spec.model import Model


class Email(Model):
    backend: Literal["outbox"] = "outbox"
    sender: str = "amorphic@localhost"
