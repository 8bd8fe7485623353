"""Times as users give them in options and definitions."""

from datetime import UTC, datetime

from amorphic_dagster.errors import UsageError


def parse_instant(text: str, end_of_day: bool = False) -> datetime:
    """In UTC unless it has an offset. A bare date is that day's first moment or, with `end_of_day`, its last."""
    is_bare_date = len(text) <= len("2026-01-05")
    try:
        moment = datetime.fromisoformat(f"{text}T23:59:59.999999" if is_bare_date and end_of_day else text)
    except ValueError:
        raise UsageError(f"'{text}' is not a time; write it like 2026-01-05 or 2026-01-05T09:00:00Z") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
