"""HTTP APIs."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Field, StrictInt

from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.datasources.api_auth import Auth
from amorphic_dagster.spec.datasources.api_paging import Pagination
from amorphic_dagster.spec.datasources.base import Datasource
from amorphic_dagster.spec.datasources.jdbc import Lookback
from amorphic_dagster.spec.model import Texts, choice
from amorphic_dagster.spec.problems import Finding
from amorphic_dagster.spec.write_rules import Reading

if TYPE_CHECKING:
    from amorphic_dagster.spec.project import Project

Method = Literal["GET", "POST"]
_TYPE_ALONE = BeforeValidator(lambda value: {"type": value} if isinstance(value, str) else value)
_OF_CURSOR = ("cursor_param", "cursor_start", "cursor_in", "lookback")
_OF_RECORDS = ("records", "fields", "pagination", "cursor", "primary_key")


def record_target_findings(target: Dataset) -> Iterator[Finding]:
    if not target.columns and (target.file_type not in ("json", "others") or target.partition_keys):
        yield ("target",), f"{target.ref} needs `columns` to take records, or `file_type: json` and no partition keys"


class ApiSource(Datasource):
    MODULE = "api"
    TEMPLATED = ("url", "params", "headers", "body", "auth")
    # In these, a number, `true` or `false` without quotes is not text.
    SENT_AS_JSON: ClassVar[tuple[str, ...]] = ("body", "cursor_start")

    url: str
    method: Annotated[Method, choice(Method)] = "GET"
    params: dict[str, Any] = Field(default_factory=dict)
    headers: dict[str, str] = Field(default_factory=dict)
    body: dict[str, Any] | None = None
    auth: Annotated[Auth, _TYPE_ALONE] = Auth(type="none")
    ca_file: str | None = None
    request_retries: int = Field(default=4, ge=0, le=100)

    format: Literal["json", "file"] = "json"
    records: str | None = None
    fields: dict[str, str] = Field(default_factory=dict)  # from each column to its path in a record
    pagination: Annotated[Pagination | None, _TYPE_ALONE] = None
    primary_key: Texts = ()

    cursor: str | None = None
    cursor_param: str | None = None
    cursor_in: Literal["query", "body"] = "query"
    cursor_start: StrictInt | str | None = None
    lookback: Annotated[str, AfterValidator(lambda text: Lookback.parse(text) and text)] | None = None

    def reading(self, target: Dataset) -> Reading:
        return Reading.NEW if self.cursor else Reading.ALL

    def findings(self) -> Iterator[Finding]:
        yield from super().findings()
        given = self.model_fields_set
        if not re.match(r"https?://[^/]|\$\{env:", self.url):
            yield ("url",), "expected an address such as https://example.com/tickets"
        if not self.cursor:
            yield from (((key,), "this only applies with `cursor`") for key in _OF_CURSOR if key in given)
        elif not self.cursor_param and (self.cursor_start is not None or self.cursor_in == "body"):
            yield ("cursor",), "name the parameter that takes the cursor's value as `cursor_param`"
        if self.format == "file":
            yield from (((key,), "this does not apply with `format: file`") for key in _OF_RECORDS if key in given)
        places = (self.cursor_in, self.pagination and self.pagination.send_in)
        if self.method == "GET" and (self.body is not None or "body" in places):
            yield ("method",), "a request with a body needs `method: POST`"

    def target_findings(self, project: "Project", target: Dataset) -> Iterator[Finding]:
        if self.format == "json":
            yield from record_target_findings(target)

    @property
    def pages_by_place(self) -> bool:
        """Whether a change at the source during a run moves records from one page to another."""
        return self.pagination is not None and self.pagination.type in ("page", "offset")

    def refuses_changes_in(self, target: Dataset) -> bool:
        """Whether a record that changed would stand beside its earlier state, with nobody having asked for that."""
        return bool(self.cursor) and target.update == "append" and self.write_mode != "append"


TYPES: dict[str, type[Datasource]] = {"api": ApiSource, "ext_api": ApiSource}
