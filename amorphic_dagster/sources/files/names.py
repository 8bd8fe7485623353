"""Which objects and attachments are wanted, and the names that objects get."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

_AMORPHIC_FOLDER = re.compile(r"(^|/)upload_date=(?=\d+/)")
_ODD_STEPS = {"": "(empty)", ".": "%2E", "..": "%2E%2E"}


def is_wanted(name: str, include: Iterable[str], exclude: Iterable[str]) -> bool:
    def matches(patterns: Iterable[str]) -> bool:
        return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)

    return matches(include) and not matches(exclude)


def file_name(key: str) -> str:
    """A key may hold what a path cannot. And an upload drops Amorphic's date folder, which here tells objects apart."""
    return _AMORPHIC_FOLDER.sub(r"\1upload_date%3D", "/".join(_ODD_STEPS.get(step, step) for step in key.split("/")))
