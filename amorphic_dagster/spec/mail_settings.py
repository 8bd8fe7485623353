"""`email` in amorphic.yaml."""

from ipaddress import ip_address
from typing import Annotated, Literal, Self

from pydantic import Field, SecretStr, model_validator

from amorphic_dagster.spec.addresses import Address
from amorphic_dagster.spec.model import Model, choice

MailBackend = Literal["outbox", "smtp", "ses"]
Security = Literal["starttls", "tls", "none"]
TLS_PORT, SUBMISSION_PORT = 465, 587
_REQUIRED = {"smtp": "host", "ses": "sender"}


class Email(Model):
    backend: Annotated[MailBackend, choice(MailBackend)] = "outbox"
    sender: Address = "amorphic@localhost"
    max_attachment_mb: float = Field(default=18, gt=0)  # 25 MB once encoded, which is what most servers take
    host: str = ""
    port: int | None = Field(default=None, ge=1, le=65535)
    security: Annotated[Security, choice(Security, ssl="tls")] | None = None
    username: str | None = None
    password: SecretStr | None = None
    ca_file: str | None = None
    region: str | None = None
    configuration_set: str | None = None

    @property
    def smtp_port(self) -> int:
        return self.port or (TLS_PORT if self.security == "tls" else SUBMISSION_PORT)

    @property
    def is_local(self) -> bool:
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"

    @model_validator(mode="after")
    def _is_complete_and_safe(self) -> Self:
        if (needed := _REQUIRED.get(self.backend)) and not (needed in self.model_fields_set and getattr(self, needed)):
            raise ValueError(f"the {self.backend} backend needs `{needed}`")
        if self.host and "backend" not in self.model_fields_set:
            raise ValueError("`host` needs `backend: smtp`; without it mail would only be written to lake/outbox")
        if self.host.count(":") == 1 or "/" in self.host:
            raise ValueError("`host` is a name or an address alone; give the port as `port`")
        if bool(self.username) != bool(self.password):
            raise ValueError("`username` and `password` go together")
        if self.username and self.security == "none" and not self.is_local:
            raise ValueError("a password is never sent unencrypted to another host; use `security: starttls` or `tls`")
        return self
