"""Every expected error. Each message names its cause and the next step."""

from collections.abc import Iterable
from difflib import get_close_matches


class AmorphicError(Exception):
    """The root. The command prints these without a traceback."""

    exit_code = 1


class TerminalError(AmorphicError):
    """Trying again with the same input and settings gives the same error."""


class TransientError(AmorphicError):
    """Trying again later may work."""


class BadFile(TerminalError):
    """One file cannot be read as what it should be. Other files are unaffected."""


class SetupError(TerminalError):
    """Credentials, a server or an extra is missing. No file is to blame."""


class UsageError(TerminalError):
    """The call or a definition is wrong."""

    exit_code = 2


def suggest(wrong: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name: the closest valid one, or the valid ones."""
    by_lower_case = {name.lower(): name for name in valid}
    if close := get_close_matches(wrong.lower(), by_lower_case, n=1):
        return f"did you mean '{by_lower_case[close[0]]}'?"
    return f"choose from {listed(sorted(by_lower_case.values()), 25)}" if by_lower_case else "none is defined"


def listed(items: Iterable[str], most: int = 10, separator: str = ", ") -> str:
    names = list(items)
    rest = f"{separator}and {len(names) - most:,} more" if len(names) > most else ""
    return separator.join(names[:most]) + rest


def shown(value: str, most: int = 80) -> str:
    """A user's value, quoted and safe to put on one line of a message. Redaction knows a value by its quotes."""
    return repr(value) if len(value) <= most else f"{value[:most]!r}... ({len(value):,} characters)"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
