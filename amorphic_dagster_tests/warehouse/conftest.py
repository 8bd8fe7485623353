import pytest

from amorphic_dagster.targets.warehouse.redshift import RedshiftSession
from amorphic_dagster_tests.defs.conftest import instance  # noqa: F401
from amorphic_dagster_tests.warehouse.clients import DuckDbFile, Site
from amorphic_dagster_tests.warehouse.redshift_stand_in import RedshiftStandIn


@pytest.fixture
def redshift(monkeypatch):
    stand_in = RedshiftStandIn()
    monkeypatch.setattr(RedshiftSession, "run", lambda *arguments: stand_in.run(*arguments))
    return stand_in


@pytest.fixture(params=["duckdb", "postgres", "mariadb", "redshift"])
def site(request, project):
    kind = request.param
    if kind == "duckdb":
        return Site(project, kind, DuckDbFile(project.root / "lake/warehouse.duckdb"))
    database = request.getfixturevalue("mariadb" if kind == "mariadb" else "postgres")
    if kind == "redshift":
        request.getfixturevalue("redshift")
        bucket = request.getfixturevalue("bucket")
        project.settings(warehouse=database.url.replace("postgresql", "redshift"), storage=f"s3://{bucket.name}/lake")
    else:
        project.settings(warehouse=database.url)
    return Site(project, kind, database)
