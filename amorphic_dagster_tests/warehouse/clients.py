"""Each warehouse as a plain SQL client sees it."""

import uuid
from dataclasses import dataclass, field

import duckdb
import pytest

from amorphic_dagster_tests.workspace import Workspace


@dataclass
class DuckDbFile:
    path: object

    def __call__(self, *statements):
        with duckdb.connect(self.path) as connection:
            connection.execute("SET TimeZone = 'UTC'")
            return [connection.execute(statement).fetchall() for statement in statements][-1]


@dataclass
class Site:
    """A project and its warehouse. On MySQL a domain is a database of the server, so each test has its own."""

    project: Workspace
    kind: str
    sql: object
    domain: str = field(default_factory=lambda: f"d{uuid.uuid4().hex[:10]}")

    @property
    def table(self):
        return f"{self.domain}.t"

    def define(self, columns, **fields):
        self.project.dataset(self.table, columns, **{"target": "redshift", **fields})

    def upload(self, name, content, *options):
        result = self.project.upload(self.table, name, content, *options)
        assert "warning" not in result.err, result.err

    def rows(self):
        """Those of the lake, which the warehouse must have too."""
        rows = sorted(self.project.rows(f"from {self.table}"), key=repr)
        assert sorted(self.sql(f"select * from {self.table}"), key=repr) == rows
        return rows

    def sync(self, code=0, **settings):
        node = {"name": "sync", "type": "sync_to_s3", "domain": self.domain, "sync_all_datasets": True}
        self.project.workflow("export", node | settings)
        return self.project.run("export", code=code)


def only(*kinds):
    return pytest.mark.parametrize("site", kinds, indirect=True)
