"""What a file is known by: its path below the folder that it came in, and its partition."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from urllib.parse import quote, unquote

from amorphic_dagster.errors import BadFile, UsageError, shown, suggest
from amorphic_dagster.formats.table_file import partition_value
from amorphic_dagster.spec.dataset import Dataset

SUCCESS_MARKER = "_SUCCESS"
LONGEST_NAME = 1024
_AMORPHIC_LANDING_PREFIX = re.compile(
    r"(^|/)upload_date=\d+/(?:[^/]+/(?:csv|tsv|xlsx|json|parquet|txt|pdf|jpg|png|mp3|wav|mp4|others)/)?"
)
# What editors, browsers and copy tools leave beside a file, or call it until it is whole.
_NOT_DATA = re.compile(
    r"(^|/)(\.|~\$|__MACOSX/|_temporary/|Thumbs\.db$|desktop\.ini$)|\.(part|partial|filepart|crdownload|tmp)$", re.I
)


@dataclass(frozen=True)
class Identity:
    name: str
    partition: Mapping[str, str] = field(default_factory=dict)
    fault: str | None = None  # why a file cannot be loaded under this name
    source: str | None = None  # where it came from, for the record


def is_data(relative_path: str) -> bool:
    return not _NOT_DATA.search(relative_path)


def is_marker(relative_path: str) -> bool:
    return PurePosixPath(relative_path).name == SUCCESS_MARKER


def given_partition(dataset: Dataset, given: Mapping[str, str]) -> dict[str, str]:
    """Check `--partition` values before anything is stored."""
    keys = [key.name.lower() for key in dataset.partition_keys]
    for key in given:
        if key.lower() not in keys:
            raise UsageError(f"'{key}' is not a partition key of {dataset.ref}; {suggest(key, keys)}")
    try:
        return {key.lower(): partition_value(dataset, key, value) for key, value in given.items()}
    except BadFile as error:
        raise UsageError(str(error)) from None


def identify(dataset: Dataset, relative_path: str, given: Mapping[str, str]) -> Identity:
    """Folders such as `region=eu/` give partition values, and are not part of the name."""
    # A name that is not UTF-8 arrives with surrogates, which no database stores.
    path = unicodedata.normalize(
        "NFC", relative_path.encode(errors="surrogateescape").decode(errors="backslashreplace")
    )
    *folders, base = _AMORPHIC_LANDING_PREFIX.sub(r"\1", path).split("/")
    keys = {key.name.lower() for key in dataset.partition_keys}
    partition, kept = dict(given), []
    try:
        for folder in folders:
            key, is_pair, value = folder.partition("=")
            if not is_pair or key.lower() not in keys:
                kept.append(folder)
            elif partition.setdefault(key.lower(), found := partition_value(dataset, key, unquote(value))) != found:
                raise BadFile(
                    f"the folder {shown(folder)} disagrees with the partition value {shown(partition[key.lower()])}"
                )
        if not dataset.columns and (missing := sorted(keys - partition.keys())):
            raise BadFile(f"give a partition with --partition {missing[0]}=VALUE, or a folder named {missing[0]}=VALUE")
        return Identity(checked_name("/".join([*kept, base])), partition)
    except BadFile as error:
        return Identity(path.encode()[-LONGEST_NAME:].decode(errors="ignore"), given, str(error))


def checked_name(name: str) -> str:
    if len(name.encode()) > LONGEST_NAME:
        raise BadFile(f"the name is longer than {LONGEST_NAME:,} bytes")
    if "\0" in name or {"", ".", ".."} & set(name.split("/")):
        raise BadFile(f"{shown(name)} is not a file name; use a relative path without `..`")
    return name


def escaped(value: str | None) -> str:
    """A partition value as one folder name, or one part of a partition key."""
    if value is None:
        return "(null)"
    return (
        re.sub(r"[%/\\|,\[\]\x00-\x1f]|\.(?=\.)", lambda c: quote(c[0], safe="").replace(".", "%2E"), value)
        or "(empty)"
    )
