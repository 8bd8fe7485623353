"""The keys of a dataset that say how its files are read."""

import codecs
from collections.abc import Iterator, Mapping
from typing import Annotated, ClassVar, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator

from amorphic_dagster.spec.date_formats import to_strptime
from amorphic_dagster.spec.model import Model, Texts, choice
from amorphic_dagster.spec.problems import Finding

FileType = Literal["csv", "tsv", "xlsx", "json", "parquet", "txt", "pdf", "jpg", "png", "mp3", "wav", "mp4", "others"]
ExtraColumns = Literal["reject", "ignore"]

TABULAR_TYPES = ("csv", "tsv", "xlsx", "json", "parquet")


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


class ReadingKeys(Model):
    ALIASES: ClassVar[Mapping[str, str]] = {"FileDelimiter": "delimiter", "SkipFileHeader": "has_header"}
    NO_EFFECT: ClassVar[tuple[str, ...]] = ("SerDe",)

    file_type: Annotated[FileType, choice(FileType, jpeg="jpg", xls="xlsx", other="others")]
    encoding: Annotated[str, AfterValidator(_known_encoding)] = "utf-8"
    delimiter: Annotated[str, AfterValidator(_one_character)] | None = None
    has_header: bool = True
    extra_columns: Annotated[ExtraColumns, choice(ExtraColumns)] = "reject"
    null_values: Texts = ("",)
    date_format: Annotated[str, AfterValidator(to_strptime)] | None = None
    decimal_separator: Literal[".", ","] | None = None
    timezone: TimeZone | None = None

    def reading_findings(self, has_columns: bool) -> Iterator[Finding]:
        if has_columns and self.file_type not in TABULAR_TYPES:
            yield ("columns",), f"a {self.file_type} dataset holds files, not rows; remove `columns`"
        elif has_columns and self.file_type not in ("csv", "tsv"):
            yield ("file_type",), f"this version reads rows from csv and tsv only, not {self.file_type}"
