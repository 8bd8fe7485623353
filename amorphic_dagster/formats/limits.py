"""How large the parts of a file may be. Each limit is far above what real files need."""

import re

from amorphic_dagster.errors import BadFile
from amorphic_dagster.spec.dataset import MOST_COLUMNS

LONGEST_CELL = 16 * 2**20
LONGEST_LINE = 32 * 2**20
MOST_FIELDS = 16_384  # a sheet's width; all but MOST_COLUMNS of them must be left out or empty
MOST_VALUES = 1_000_000  # in one line or record, as each becomes an object before any is looked at
DEEPEST_NESTING = 100
HEADER_WITHIN_LINES = 100
ALWAYS_UNPACKED = 256 * 2**20
MOST_EXPANSION = 200
# What a reader holds at a time.
BATCH_CELLS = 500_000
BATCH_CHARACTERS = 8 * 2**20


def check_expansion(unpacked: int, packed: int, allowance: int = 1) -> None:
    limit = allowance * max(ALWAYS_UNPACKED, MOST_EXPANSION * packed)
    if unpacked > limit:
        raise BadFile(
            f"the file unpacks to more than {limit:,} bytes, the limit for a file of {packed:,}; "
            "split it, or send it uncompressed"
        )


def check_width(fields: int) -> None:
    if fields > MOST_FIELDS:
        raise BadFile(
            f"the file has more than the limit of {MOST_FIELDS:,} columns; a dataset holds up to {MOST_COLUMNS:,}"
        )


def has_too_many_values(text: str, separator: str, quoted: re.Pattern[str]) -> bool:
    return text.count(separator) >= MOST_VALUES and quoted.sub("", text).count(separator) >= MOST_VALUES
