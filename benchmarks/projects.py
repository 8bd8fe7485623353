"""Small pieces of the projects that the cases about orchestration run on."""

import sys
from collections.abc import Mapping
from pathlib import Path

import yaml


def program(name: str, *arguments: object) -> list[str]:
    return [sys.executable, "-m", f"benchmarks.programs.{name}", *map(str, arguments)]


def write_files(root: Path, files: Mapping[str, object]) -> None:
    """Text as it is, and anything else as YAML."""
    for name, content in {"amorphic.yaml": "", **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content if isinstance(content, str) else yaml.safe_dump(content))


def table(name: str, **keys: object) -> dict[str, object]:
    return {"name": name, "domain": "d", "file_type": "csv", "columns": [{"name": "id", "type": "integer"}], **keys}


def chain(name: str, nodes: list[dict[str, object]]) -> dict[str, object]:
    graph = {f"n{number - 1}": {"success": [f"n{number}"]} for number in range(1, len(nodes))}
    return {"name": name, "nodes": [node | {"name": f"n{number}"} for number, node in enumerate(nodes)], "graph": graph}
