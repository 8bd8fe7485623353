import shutil
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from amorphic_dagster_tests.cluster.servers import Dask, Translator
from amorphic_dagster_tests.database_servers import PASSWORD
from amorphic_dagster_tests.workspace import Workspace

TRANSLATE = {"name": "each", "type": "translate", "source": "d.notes", "target": "d.german", "target_language": "de"}


@dataclass
class Site:
    """A cluster whose workers have a folder and variables of their own, as on other machines."""

    dask: Dask
    translator: Translator
    folder: Path
    variables: dict

    def add_worker(self, key, **variables):
        self.dask.add_workers(1, self.folder, AWS_ACCESS_KEY_ID=key, **self.variables | variables)

    def deploy(self, project):
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.copytree(project.root, self.folder, ignore=shutil.ignore_patterns("lake", "incoming"))


@contextmanager
def open_site(folder, moto_url):
    pytest.importorskip("distributed")
    with Dask(folder) as dask, Translator() as translator:
        variables = {"AWS_ENDPOINT_URL": moto_url, "LEDGER_PASSWORD": PASSWORD, **translator.variables}
        site = Site(dask, translator, folder / "project", variables)
        site.add_worker("first")
        site.add_worker("second")
        yield site


@pytest.fixture
def site(tmp_path_factory, moto_url):
    with open_site(tmp_path_factory.mktemp("site"), moto_url) as site:
        yield site


class SharedProject(Workspace):
    def __init__(self, root, shared):
        self.shared = shared
        super().__init__(root)

    def settings(self, **values):
        super().settings(**self.shared | values)

    def upload_notes(self, count):
        """Returns the files that translating them should give."""
        texts = {f"{number:03}.txt": f"This is note {number}" for number in range(count)}
        for name, text in texts.items():
            self.write(f"incoming/notes/{name}", text)
        self("upload", "d.notes", self.root / "incoming/notes")
        return [(name, f"[de] {text}") for name, text in texts.items()]

    def contents(self, dataset):
        """Of every version that the dataset ever had, so a file that was done twice shows."""
        from amorphic_dagster.lake.storage import Storage

        read = Storage(self.root, None).read
        return sorted((file["name"], read(file["location"]).decode()) for file in self.files(dataset, "--all"))


@pytest.fixture
def project(tmp_path, site, postgres, bucket, monkeypatch):
    monkeypatch.setenv("LEDGER_PASSWORD", PASSWORD)
    for name, value in site.translator.variables.items():
        monkeypatch.setenv(name, value)
    shared = {
        "ledger": postgres.url.replace(PASSWORD, "${env:LEDGER_PASSWORD}"),
        "storage": f"s3://{bucket.name}/lake",
        "services": {"translate": "aws"},
        "cluster": {"address": site.dask.address},
    }
    project = SharedProject(tmp_path / "project", shared)
    project.dataset("d.notes", file_type="txt")
    project.dataset("d.german", file_type="txt")
    project.workflow("w", TRANSLATE)
    return project
