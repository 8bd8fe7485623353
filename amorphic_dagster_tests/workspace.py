"""A project in a temporary folder, driven through the command as a user drives it."""

import email
import email.policy
import json
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa
import yaml
from typer.testing import CliRunner

from amorphic_dagster.cli.main import app
from amorphic_dagster_tests.s3_objects import S3Object

SCRIPT_OPENING = "import pandas as pd\nfrom amorphic_dagster import job_context\njob = job_context()\n"


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def json(self):
        return json.loads(self.out)


class Workspace:
    def __init__(self, root: Path, **lake):
        """`lake` has the settings that stay through every call of `settings`."""
        self.root, self.lake = root, lake
        self.settings()

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def settings(self, **values):
        self.write("amorphic.yaml", yaml.safe_dump({"landing_settle_seconds": 0, **self.lake, **values}))

    def define(self, folder, name, **fields):
        self.write(f"{folder}/{name}.yaml", yaml.safe_dump({"name": name, **fields}, sort_keys=False))

    def dataset(self, ref, columns=None, **fields):
        """`columns` maps names to types."""
        domain, name = ref.split(".")
        if columns:
            fields["columns"] = [{"name": column, "type": kind} for column, kind in columns.items()]
        self.write(
            f"datasets/{ref}.yaml", yaml.safe_dump({"name": name, "domain": domain, "file_type": "csv", **fields})
        )

    def sql_job(self, name, sql, **fields):
        self.write(f"jobs/{name}.sql", sql)
        self.define("jobs", name, type="sql", script=f"{name}.sql", **fields)

    def python_job(self, name, body, **fields):
        self.write(f"jobs/{name}.py", SCRIPT_OPENING + textwrap.dedent(body))
        self.define("jobs", name, type="python", script=f"{name}.py", **fields)

    def workflow(self, name, *nodes, **fields):
        self.define("workflows", name, nodes=list(nodes), **fields)

    def __call__(self, *arguments, code=0):
        done = CliRunner().invoke(app, ["--project", str(self.root), *map(str, arguments)], catch_exceptions=False)
        return self._expect(Result(done.exit_code, done.stdout, done.stderr), code)

    def command(self, *arguments):
        return [sys.executable, "-m", "amorphic_dagster", "--project", str(self.root), *map(str, arguments)]

    def in_own_process(self, *arguments, code=0):
        done = subprocess.run(self.command(*arguments), capture_output=True, text=True)
        return self._expect(Result(done.returncode, done.stdout, done.stderr), code)

    @staticmethod
    def _expect(result, code):
        assert code is None or result.code == code, result.text
        assert "Traceback" not in result.text, result.text
        return result

    def upload(self, dataset, name, content, *options, code=0):
        return self("upload", dataset, self.write(f"incoming/{name}", content), *options, code=code)

    def drop(self, dataset, name, content=""):
        return self.write(f"lake/landing/{dataset.replace('.', '/')}/{name}", content)

    def query(self, sql):
        return self("query", sql, "--format", "json").json

    def rows(self, sql):
        return [tuple(row.values()) for row in self.query(sql)]

    def column(self, sql):
        return [row[0] for row in self.rows(sql)]

    def files(self, dataset, *options):
        return self("files", dataset, "--json", *options).json

    def statuses(self, dataset):
        return [(file["name"], file["status"]) for file in self.files(dataset)]

    def contents(self, dataset):
        """The live files' names and text, sorted."""
        live = [file for file in self.files(dataset) if file["status"] == "completed"]
        return sorted((file["name"], self.stored(file["location"]).read_text()) for file in live)

    def ledger(self, sql):
        """Commits one statement, and gives its rows."""
        url = self.lake.get("ledger", f"sqlite:///{self.root}/lake/ledger.db")
        with sa.create_engine(url.replace("ql:", "ql+psycopg:", 1), poolclass=sa.NullPool).begin() as connection:
            result = connection.execute(sa.text(sql))
            return [tuple(row) for row in result] if result.returns_rows else None

    def stored(self, location):
        """An object of the lake, as a path."""
        return S3Object(location) if location.startswith("s3://") else self.root / location

    def objects(self, folder=""):
        if storage := self.lake.get("storage"):
            return S3Object(f"{storage}/{folder}").below()
        return sorted(path for path in (self.root / "lake" / folder).rglob("*") if path.is_file())

    def run(self, name, *options, code=0):
        return self("run", name, "--json", *options, code=code).json

    def mails(self):
        paths = sorted(self.root.glob("lake/outbox/*.eml"))
        return [email.message_from_bytes(path.read_bytes(), policy=email.policy.default) for path in paths]
