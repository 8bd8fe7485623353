"""A row that the source deletes leaves every place that shows it, and takes no other with it."""

import pytest

from amorphic_dagster_tests.model_server import model_server  # noqa: F401
from amorphic_dagster_tests.open_tables import readers

COLUMNS = {"id": "integer", "amount": "decimal(5,2)", "at": "timestamptz"}


@pytest.fixture
def mirror(project, shop, sqlite):
    """Loads each list of amounts as one file. Ids count from 1."""

    def load(*files, **settings):
        sqlite("create table orders (id integer primary key, amount, at text default '2024-01-01T10:00:00Z')")
        latest = {"update": "latest_record", "record_keys": ["id"], "latest_record_indicator": "at"}
        project.dataset("shop.orders", COLUMNS, **latest, **settings)
        shop(sqlite, cursor="id", find_deletes=True)
        for amounts in files:
            sqlite(*(f"insert into orders (amount) values ({amount!r})" for amount in amounts))
            said = project("run", "shop").text
        return said

    return load


@pytest.fixture
def delete(project, sqlite):
    def run(number):
        sqlite(f"delete from orders where id = {number}")
        assert project.run("shop")["properties"]["shop.rows_deleted"] == "1"

    return run


@pytest.mark.parametrize("file_type", ["csv", "parquet"])
def test_a_row_stays_set_aside_for_as_long_as_the_source_has_it(project, mirror, delete, file_type):
    assert "set aside 2 bad rows" in mirror([1, "x", 3.5, "y"], bad_rows="set_aside", file_type=file_type)
    aside = "select amount from shop.orders__set_aside order by 1"
    delete(1)
    assert project.rows("from shop.orders") == [(3, "3.50", "2024-01-01T10:00:00+00:00")]
    assert project.column(aside) == ["x", "y"]
    delete(3)
    assert project.column(aside) == ["x", "y"]
    delete(2)
    assert project.column(aside) == ["y"]


def test_iceberg_follows(project, mirror, delete):
    pytest.importorskip("pyiceberg")
    mirror([1, 2], [3], iceberg=True, file_type="parquet")
    for number, left in ((1, [2, 3]), (3, [2])):
        delete(number)
        assert sorted(readers.iceberg_in_folder(project, "shop.orders").scan().to_arrow()["id"].to_pylist()) == left


@pytest.mark.parametrize(("number", "left"), [(1, [2, 3]), (3, [1, 2])])
def test_what_was_derived_follows(project, mirror, delete, model_server, number, left):  # noqa: F811
    model_server.answer = lambda _: {"label": "x"}
    project.settings(llm=model_server.settings())
    mirror([1, 2], [3])
    project.dataset("shop.copied", COLUMNS)
    project.dataset("shop.labelled", {"id": "integer", "label": "varchar"})
    script = 'job.write("shop.copied", job.read("shop.orders", new_only=True))'
    project.python_job("copy", script, reads=["shop.orders"], writes=["shop.copied"])
    node = {"name": "label", "type": "llm", "execution_mode": "enrichment", "per_record_prompt": "Label it."}
    project.workflow("enrich", node | {"source": "shop.orders", "target": "shop.labelled"})
    project.run("copy")
    project.run("enrich")
    delete(number)
    project.run("enrich")
    assert project.column("select id from shop.labelled order by 1") == left
    assert "--full-refresh" in project("run", "copy", code=1).text
    project.run("copy", "--full-refresh")
    assert project.column("select id from shop.copied order by 1") == left
