"""A project's ledger and storage, opened."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import sqlalchemy as sa

from amorphic_dagster.lake.ledger import files
from amorphic_dagster.lake.ledger.commits import Author, Commit
from amorphic_dagster.lake.ledger.database import Ledger
from amorphic_dagster.lake.ledger.files import Version
from amorphic_dagster.lake.storage import S3, Storage, storage_errors
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.project import Project


class Lake:
    def __init__(self, project: Project, storage: str | None = None, ledger: str | None = None) -> None:
        self.project = project
        settings = project.settings
        self.storage = Storage(project.root, storage or settings.storage)
        self.ledger_url = ledger or (settings.ledger.get_secret_value() if settings.ledger else None)
        self.ledger = Ledger(self.ledger_url or sa.URL.create("sqlite", database=str(project.home / "ledger.db")))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.ledger.close()

    @contextmanager
    def commit(self, author: Author) -> Iterator[Commit]:
        self.storage.sync()
        with self.ledger.write() as connection:
            yield Commit(connection, author)

    def live(self, dataset: Dataset) -> list[Version]:
        with self.ledger.read() as connection:
            return files.live(connection, dataset.key)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder on the lake's own disk, so that storing a file from it is a rename."""
        with storage_errors("make a scratch folder"):
            (self.project.home / "scratch").mkdir(parents=True, exist_ok=True)
            folder = tempfile.TemporaryDirectory(dir=self.project.home / "scratch", ignore_cleanup_errors=True)
        with folder:
            yield Path(folder.name)

    @contextmanager
    def local_copy(self, location: str) -> Iterator[Path]:
        """An object as a file on this machine, to read and not to change."""
        if not location.startswith(S3):
            yield Path(self.storage.address(location))
            return
        with self.scratch() as folder:
            self.storage.copy_to(location, folder / "object")
            yield folder / "object"
