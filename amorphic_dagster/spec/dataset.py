"""A dataset: where files land, and the table that they make."""

import codecs
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field

from amorphic_dagster.errors import suggest
from amorphic_dagster.spec.column_types import ColumnType, parse_type
from amorphic_dagster.spec.date_formats import to_strptime
from amorphic_dagster.spec.model import Model, OneOrMany, Texts, choice, matching
from amorphic_dagster.spec.problems import Finding

FileType = Literal["csv", "tsv", "xlsx", "json", "parquet", "txt", "pdf", "jpg", "png", "mp3", "wav", "mp4", "others"]
Update = Literal["append", "reload", "latest_record"]
Target = Literal["s3", "s3athena", "lakeformation", "redshift", "auroramysql"]
SameName = Literal["add", "replace"]
ExtraColumns = Literal["reject", "ignore"]

TABULAR_TYPES = ("csv", "tsv", "xlsx", "json", "parquet")
MOST_COLUMNS = 1600
# The query engine's own catalogs and schemas.
RESERVED_DOMAINS = ("memory", "system", "temp", "information_schema", "pg_catalog")

ColumnName = Annotated[
    str, matching(r"[A-Za-z][A-Za-z0-9_]{0,119}", "a column name is a letter and up to 119 letters, digits or _")
]
SqlName = Annotated[str, matching(r"[A-Za-z0-9_]{1,120}", "use up to 120 letters, digits and underscores")]


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"'{name}' is not a text encoding; try utf-8, utf-16, cp1252 or latin-1") from None
    return codecs.lookup(name).name


def _known_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise ValueError(f"'{name}' is not a time zone; write it like UTC or Europe/Berlin") from None


def _one_character(delimiter: str) -> str:
    delimiter = "\t" if delimiter.lower() in ("\\t", "tab") else delimiter
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise ValueError("a delimiter is one character, other than a quote or a line end")
    return delimiter


TimeZone = Annotated[str, AfterValidator(_known_zone)]


class Column(Model):
    name: ColumnName
    type: Annotated[str, AfterValidator(lambda text: str(parse_type(text)))]
    description: str = ""

    @property
    def sql_type(self) -> ColumnType:
        return parse_type(self.type)


class PartitionKey(Model):
    name: ColumnName
    type: Annotated[str, AfterValidator(lambda text: str(parse_type(text)))] = "varchar"
    description: str = ""
    rank: int = 0


def _named(key: Any) -> Any:
    return {"name": key} if isinstance(key, str) else key


class Dataset(Model):
    ALIASES: ClassVar[Mapping[str, str]] = {
        "DatasetName": "name",
        "DatasetId": "id",
        "DomainName": "domain",
        "DatasetDescription": "description",
        "DataClassification": "classifications",
        "TableUpdate": "update",
        "TargetLocation": "target",
        "DatasetSchema": "columns",
        "FileDelimiter": "delimiter",
        "SkipFileHeader": "has_header",
    }
    NO_EFFECT = (
        "ConnectionType",
        "DatasourceType",
        "IsDataValidationEnabled",
        "SerDe",
        "IsDataCleanupEnabled",
        "IsDataProfilingEnabled",
        "LifeCyclePolicyStatus",
        "MalwareDetectionOptions",
        "SkipLZProcess",
        "DataMetricsCollectionOptions",
        "IcebergTableOptions",
        "SortType",
        "DistType",
    )

    name: SqlName
    domain: SqlName
    id: str | None = None
    description: str = ""
    classifications: Texts = ()
    keywords: Texts = ()
    file_type: Annotated[FileType, choice(FileType, jpeg="jpg", xls="xlsx", other="others")]
    update: Annotated[Update, choice(Update, update="latest_record")] = "append"
    target: Annotated[Target, choice(Target, lf="lakeformation")] | None = None
    columns: Annotated[tuple[Column, ...], Field(max_length=MOST_COLUMNS)] = ()
    partition_keys: Annotated[tuple[Annotated[PartitionKey, BeforeValidator(_named)], ...], OneOrMany] = ()
    record_keys: Texts = ()
    latest_record_indicator: Annotated[
        str | None, BeforeValidator(lambda value: value.get("name") if isinstance(value, dict) else value)
    ] = None
    same_name: Annotated[SameName, choice(SameName)] | None = None

    encoding: Annotated[str, AfterValidator(_known_encoding)] = "utf-8"
    delimiter: Annotated[str, AfterValidator(_one_character)] | None = None
    has_header: bool = True
    extra_columns: Annotated[ExtraColumns, choice(ExtraColumns)] = "reject"
    null_values: Texts = ("",)
    date_format: Annotated[str, AfterValidator(to_strptime)] | None = None
    decimal_separator: Literal[".", ","] | None = None
    timezone: TimeZone | None = None

    @property
    def ref(self) -> str:
        return f"{self.domain}.{self.name}"

    @property
    def key(self) -> str:
        """The dataset's name in the ledger. SQL ignores case, so the ledger does too."""
        return self.ref.lower()

    @cached_property
    def table_columns(self) -> tuple[Column, ...]:
        """The declared columns, then the partition keys that are not among them."""
        if not self.columns:
            return ()
        extra = (Column(name=key.name, type=key.type, description=key.description) for key in self.upload_keys)
        return (*self.columns, *extra)

    @cached_property
    def upload_keys(self) -> tuple[PartitionKey, ...]:
        """The partition keys that are not columns, so that an upload must give their values."""
        columns = {column.name.lower() for column in self.columns}
        return tuple(key for key in self.ranked_partition_keys if key.name.lower() not in columns)

    @property
    def ranked_partition_keys(self) -> list[PartitionKey]:
        return sorted(self.partition_keys, key=lambda key: key.rank)

    def findings(self) -> Iterator[Finding]:
        """What is wrong between this dataset's own fields."""
        if self.domain.lower() in RESERVED_DOMAINS:
            yield ("domain",), f"'{self.domain}' is reserved in SQL; choose another domain name"
        for field in ("columns", "partition_keys"):
            for name, times in Counter(item.name.lower() for item in getattr(self, field)).items():
                if times > 1:
                    yield (field,), f"'{name}' appears {times} times; SQL ignores letter case"
        if self.columns and self.file_type not in TABULAR_TYPES:
            yield ("columns",), f"a {self.file_type} dataset holds files, not rows; remove `columns`"
        elif self.columns and self.file_type not in ("csv", "tsv"):
            yield ("file_type",), f"this version reads rows from csv and tsv only, not {self.file_type}"
        if self.target in ("redshift", "auroramysql"):
            yield ("target",), f"this version cannot publish to {self.target}; use s3athena"
        yield from self._record_findings()

    def _record_findings(self) -> Iterator[Finding]:
        indicator = (self.latest_record_indicator,) if self.latest_record_indicator else ()
        names = [column.name for column in self.table_columns]
        for field, used in (("record_keys", self.record_keys), ("latest_record_indicator", indicator)):
            if self.update == "latest_record" and not used:
                yield ("update",), f"a latest_record dataset needs `{field}`"
            if self.update != "latest_record" and used:
                yield (field,), "this only applies with `update: latest_record`"
            for name in used:
                if name.lower() not in map(str.lower, names):
                    yield (field,), f"'{name}' is not a column; {suggest(name, names)}"
