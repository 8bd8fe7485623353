"""Schedule expressions, and the times at which they fire."""

from amorphic_dagster.spec.calendars.cron import Cron, aws_cron, plain_cron
from amorphic_dagster.spec.calendars.rate import Rate, rate


def parse_expression(expression: str) -> Cron | Rate:
    """Raises ValueError, saying what to write instead."""
    text = expression.strip().upper()
    if text.startswith("RATE(") and text.endswith(")"):
        return rate(text[5:-1])
    if text.startswith("CRON(") and text.endswith(")"):
        return aws_cron(text[5:-1].split())
    if len(text.split()) == 5:
        return plain_cron(text.split())
    raise ValueError(
        "write cron(MINUTE HOUR DAY MONTH WEEKDAY YEAR), rate(NUMBER UNIT), or five cron fields such as `0 6 * * 1-5`"
    )
