"""How a file spells what could be read in two ways."""

from dataclasses import dataclass

from amorphic_dagster.spec.dataset_reading import GRID_TYPES, ReadingKeys

# What people write for no value. None is null until a dataset says so, as NA is also Namibia.
MISSING_WORDS = ("NULL", "null", "NA", "N/A", "n/a", "#N/A", "None", "\\N", "-")


class BadValue(Exception):
    """A value does not fit its column. The text completes a sentence that starts with the value."""


class Ambiguous(BadValue):
    """A value has no single reading until the rest of the file, or the definition, settles a convention."""


@dataclass(frozen=True)
class Conventions:
    decimal_separator: str | None = None
    # Where commas may well be decimal, `1.234` is no safer than `1,234`.
    doubt_points: bool = False
    day_first: bool | None = None
    date_format: str | None = None
    timezone: str | None = None
    null_values: tuple[str, ...] = ()


def conventions_of(keys: ReadingKeys, doubt_points: bool = False) -> Conventions:
    # JSON and Parquet have a null of their own, so by default their empty text is text.
    nulls = keys.null_values if keys.file_type in GRID_TYPES else tuple(filter(None, keys.null_values))
    return Conventions(keys.decimal_separator, doubt_points, None, keys.date_format, keys.timezone, nulls)
