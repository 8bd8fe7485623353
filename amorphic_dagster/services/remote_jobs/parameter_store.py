"""Parameters in AWS Systems Manager."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from amorphic_dagster.errors import SetupError
from amorphic_dagster.services.aws import aws_errors, client


@dataclass(frozen=True)
class Parameter:
    value: str = field(repr=False)
    is_secret: bool


class ParameterStore:
    @cached_property
    def _ssm(self) -> Any:
        return client("ssm")

    def get(self, name: str) -> Parameter:
        with aws_errors("ssm"):
            try:
                found = self._ssm.get_parameter(Name=name, WithDecryption=True)["Parameter"]
            except self._ssm.exceptions.ParameterNotFound:
                region = self._ssm.meta.region_name
                raise SetupError(f"SSM has no parameter '{name}' in {region}; create it, or mend the name") from None
        return Parameter(found["Value"], found["Type"] == "SecureString")
