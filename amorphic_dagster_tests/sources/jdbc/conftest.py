import pytest
import sqlalchemy as sa

from amorphic_dagster_tests.database_servers import Database


@pytest.fixture
def sqlite(tmp_path):
    url = f"sqlite:///{tmp_path / 'shop.db'}"
    database = Database(url, sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool))
    database("pragma journal_mode = wal")
    return database


@pytest.fixture
def database(request):
    """For a test that is parametrized, indirectly, by the names of database fixtures."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def shop(project, monkeypatch):
    """Defines the datasource `shop`. A list of `tables` makes it a bulk task."""

    def define(database, **fields):
        monkeypatch.setenv("SHOP_URL", getattr(database, "url", database))
        usual = {"domain": "shop"} if "tables" in fields else {"table": "orders", "target": "shop.orders"}
        fields = {key: value for key, value in (usual | fields).items() if value is not None}
        project.define("datasources", "shop", type="jdbc", url="${env:SHOP_URL}", **fields)

    return define
