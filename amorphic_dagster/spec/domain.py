"""A domain: a group of datasets, which belongs to one tenant."""

from collections.abc import Iterator, Mapping
from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field

from amorphic_dagster.spec.dataset import RESERVED_DOMAINS, SqlName
from amorphic_dagster.spec.dataset_access import Shares
from amorphic_dagster.spec.model import Model
from amorphic_dagster.spec.problems import Finding


class Domain(Model):
    ALIASES: ClassVar[Mapping[str, str]] = {
        "DomainName": "name",
        "DomainDescription": "description",
        "TenantName": "tenant",
    }

    name: SqlName
    display_name: str = ""
    description: str = ""
    tenant: Annotated[SqlName, AfterValidator(str.lower)] | None = None
    access: Shares = Field(default_factory=Shares)

    def findings(self) -> Iterator[Finding]:
        if self.name.lower() in RESERVED_DOMAINS:
            yield ("name",), f"'{self.name}' is reserved in SQL; choose another domain name"
