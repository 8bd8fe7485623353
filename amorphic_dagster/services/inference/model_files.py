"""A local model runs from a private copy of the files that it declares.

So its key covers all that it can load: a file that is not declared is not found, where it would otherwise change
results unnoticed, and retraining during a run cannot put one model's results under another's key.
"""

import shutil
from functools import cached_property
from pathlib import Path

from amorphic_dagster.errors import SetupError
from amorphic_dagster.services.inference import Setup
from amorphic_dagster.spec.project import Project


class ModelFiles:
    def __init__(self, project: Project, setup: Setup) -> None:
        self._project, self._model, self._scratch = project, setup.model, setup.scratch
        for key, path in self._model.paths():
            if not project.beside(self._model, path).exists():
                raise SetupError(f"the model '{self._model.name}' has no '{path}', which its `{key}` names")
        self.key = self._model.content_key(project)

    @cached_property
    def folder(self) -> Path:
        """The copy of the definition's folder. Made on first use, as most runs have no file to predict."""
        files = self._model.files(self._project)
        # Deep enough that every `..` stays inside the scratch folder.
        depth = max((name.split("/").count("..") for name in files), default=0)
        folder = self._scratch.joinpath("model", *["folder"] * depth)
        folder.mkdir(parents=True, exist_ok=True)
        for name, path in files.items():
            if not Path(name).is_absolute():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, folder / name)
        if self._model.content_key(self._project) != self.key:
            raise SetupError(f"the model '{self._model.name}' changed while it was being loaded; run again")
        return folder
