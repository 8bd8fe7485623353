"""Many short texts, and a project that translates each."""

import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import yaml

from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.spec.loader import load_project
from benchmarks.harness import AMORPHIC

_NODE = {"type": "translate", "source": "post.notes", "target": "post.german", "target_language": "de"}
_DEFINITIONS = {
    "datasets/post.yaml": [{"domain": "post", "name": name, "file_type": "txt"} for name in ("notes", "german")],
    "workflows/translate.yaml": {"name": "translate", "nodes": [{"name": "each", "source_language": "en", **_NODE}]},
}


@dataclass(frozen=True)
class Notes:
    folder: Path
    translated: list[tuple[str, str]]

    @classmethod
    def write(cls, folder: Path, count: int) -> Self:
        texts = {f"{number:06}.txt": f"This is note {number}" for number in range(count)}
        for name, text in texts.items():
            (folder / name).write_text(text)
        return cls(folder, [(name, f"[de] {text}") for name, text in texts.items()])

    def upload(self, project: Path, **settings: object) -> None:
        for name, content in {"amorphic.yaml": settings, **_DEFINITIONS}.items():
            (project / name).parent.mkdir(exist_ok=True)
            (project / name).write_text(yaml.safe_dump(content))
        subprocess.run([*AMORPHIC, "upload", "post.notes", self.folder], cwd=project, check=True, capture_output=True)


def translations(project: Path) -> list[tuple[str, str]]:
    with Lake(load_project(project)) as lake:
        outputs = lake.live(lake.project.dataset("post.german"))
        return sorted((version.name, lake.storage.read(version.location).decode()) for version in outputs)
