"""The `date_format` setting."""

import re
from datetime import UTC, datetime

_DIRECTIVES = {"yyyy": "%Y", "yy": "%y", "mmmm": "%B", "mmm": "%b", "mm": "%m", "m": "%m", "dd": "%d", "d": "%d"}


def to_strptime(date_format: str) -> str:
    """Accept `%d/%m/%Y` as it is, and `DD/MM/YYYY` as its equal."""
    pattern = date_format
    if "%" not in pattern:
        pattern = re.sub("|".join(_DIRECTIVES), lambda token: _DIRECTIVES[token[0].lower()], pattern, flags=re.I)
    sample = datetime(2024, 11, 23, tzinfo=UTC)
    try:
        whole_date = datetime.strptime(sample.strftime(pattern), pattern).date() == sample.date()
    except (ValueError, re.error):
        whole_date = False
    if not whole_date:
        raise ValueError(f"'{date_format}' does not spell a year, month and day; write it like %d/%m/%Y or DD/MM/YYYY")
    return pattern
