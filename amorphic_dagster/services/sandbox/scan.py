"""Refuses code that plainly does more than transform data. It gives a quick, clear reason; the sandbox is the guard."""

import ast

from amorphic_dagster.services.sandbox import ScriptFailed

MODULES = (
    *("pandas", "numpy", "dateutil", "bisect", "calendar", "collections", "copy", "csv", "dataclasses", "datetime"),
    *("decimal", "difflib", "fractions", "functools", "hashlib", "heapq", "html", "io", "itertools", "json", "math"),
    *("operator", "random", "re", "statistics", "string", "textwrap", "typing", "unicodedata", "zoneinfo"),
)
_NAMES = ("open", "eval", "exec", "compile", "breakpoint", "globals", "__import__", "__builtins__")
_HARMLESS = ("__name__", "__init__")


def scan(code: str) -> None:
    """Raises `ScriptFailed`."""
    try:
        tree = ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise ScriptFailed(f"it is not valid Python: {error}") from None
    for part in ast.walk(tree):
        if fault := _fault(part):
            raise ScriptFailed(f"the scan refused line {getattr(part, 'lineno', 1)}: it {fault}")


def _fault(part: ast.AST) -> str | None:
    if isinstance(part, ast.Import | ast.ImportFrom):
        names = [alias.name for alias in part.names] if isinstance(part, ast.Import) else [part.module or "."]
        return next((f"imports {name}" for name in names if name.partition(".")[0] not in MODULES), None)
    if isinstance(part, ast.Name) and part.id in _NAMES:
        return f"uses {part.id}"
    if isinstance(part, ast.Attribute) and part.attr.startswith("__") and part.attr not in _HARMLESS:
        return f"uses {part.attr}"
    return None
