import pytest

from amorphic_dagster import build_definitions

TABLE = {"id": "integer"}


def view(project, name, sql, **fields):
    project.write(f"datasets/{name}.sql", sql)
    project.define("datasets", name, domain="d", view=f"{name}.sql", **fields)


@pytest.fixture
def project(project):
    project.dataset("d.t", TABLE)
    project.upload("d.t", "a.csv", "id\n1\n2\n")
    view(project, "doubled", 'select id * 2 as id from "d".t; -- not d.total')
    return project


def test_a_standard_view_is_always_current_and_jobs_can_read_it(project):
    view(project, "big", "from d.doubled where id > 2")
    project.dataset("d.out", TABLE, update="reload")
    project.upload("d.t", "b.csv", "id\n3\n")
    assert project.column("from d.big order by id") == [4, 6]
    project.python_job("copy", "job.write('d.out', job.read('d.big'))", reads=["d.big"], writes=["d.out"])
    project.run("copy")
    assert project.column("from d.out order by id") == [4, 6]
    project("delete", "d.t", "b.csv", "--with-derived", "--yes")
    assert project.column("from d.out") == []
    assert "is a view" in project.upload("d.big", "a.csv", "id\n1\n", code=2).err
    assert "view d.doubled" in project("delete-dataset", "d.t", "--yes", code=2).err


def test_a_materialized_view_is_stored_and_refreshed(project):
    view(
        project, "total", "select sum(id) id from d.doubled", materialized=True, columns=[{"name": "id", "type": "int"}]
    )
    project.run("refresh.d.total")
    project.upload("d.t", "b.csv", "id\n3\n")
    assert project.column("from d.total") == [6]
    project.run("refresh.d.total")
    assert project.column("from d.total") == [12]
    defs = build_definitions(project.root)
    assert "d.t" in defs.resolve_sensor_def("refresh_d_total").description
    deps = {spec.key.path[1]: [dep.asset_key.path[1] for dep in spec.deps] for spec in defs.resolve_all_asset_specs()}
    assert deps == {"t": [], "doubled": ["t"], "total": ["doubled"]}


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("select nope from d.t", "nope"),
        ("from d.bad", "read each other"),
        ("from read_text('amorphic.yaml')", "nothing else"),
        ("select 1; select 2", "one SELECT"),
    ],
)
def test_check_finds_a_view_that_cannot_work(project, sql, words):
    view(project, "bad", sql)
    message = project("check", code=2).out
    assert (message.splitlines()[-1].startswith("datasets/bad.yaml:3"), words in message) == (True, True)
