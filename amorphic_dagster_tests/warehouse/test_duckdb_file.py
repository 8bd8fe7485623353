"""The default warehouse, with a BI tool's connection open in another process."""

import subprocess
import sys
from contextlib import contextmanager

import pytest

from amorphic_dagster.targets.warehouse import duckdb_file
from amorphic_dagster_tests.warehouse.clients import only

pytestmark = only("duckdb")
CLIENT = """
import duckdb, sys
connection = duckdb.connect(sys.argv[1], read_only=sys.argv[2] == "True")
for line in sys.stdin:
    print(connection.execute(line).fetchall(), flush=True)
"""


@contextmanager
def client(path, read_only):
    """It is killed in the end, which leaves its write-ahead log behind."""
    command = [sys.executable, "-c", CLIENT, path, str(read_only)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def ask(sql):
            print(sql, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        try:
            yield ask
        finally:
            process.kill()


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("read_only", [True, False])
def test_an_open_connection_blocks_no_load(site, monkeypatch, read_only, is_large):
    if is_large:
        monkeypatch.setattr(duckdb_file, "COPIED_UP_TO_BYTES", 0)
    site.define({"id": "integer"})
    site.upload("a.csv", "id\n1\n")
    with client(site.sql.path, read_only) as ask:
        assert ask(f"from {site.table}") == "[(1,)]"
        if not read_only:
            ask("create table mine as select 7")
        site.upload("b.csv", "id\n2\n")
        assert ask(f"from {site.table}") == "[(1,)]"
        if not read_only:
            assert ask(f"insert into {site.table} values (99)") == "[(1,)]"
        site.upload("c.csv", "id\n3\n")
    assert site.rows() == [(1,), (2,), (3,)]
    assert read_only or site.sql("from mine") == [(7,)]


def test_a_large_file_that_nobody_has_open_is_not_copied(site, monkeypatch):
    monkeypatch.setattr(duckdb_file, "COPIED_UP_TO_BYTES", 0)
    site.define({"id": "integer"})
    site.upload("a.csv", "id\n1\n")
    before = site.sql.path.resolve()
    site.upload("b.csv", "id\n2\n")
    with client(site.sql.path, True) as ask:
        assert ask(f"from {site.table}") == "[(1,), (2,)]"
        site.project("publish")
    assert site.sql.path.resolve() == before


@pytest.mark.parametrize(("by_trash", "is_large"), [(False, True), (True, False)])
def test_rows_removed_for_good_are_in_no_file(site, monkeypatch, by_trash, is_large):
    def holders():
        return [p for p in (site.project.root / "lake").rglob("*") if p.is_file() and b"Zq7Xw9Kp" in p.read_bytes()]

    if is_large:
        monkeypatch.setattr(duckdb_file, "COPIED_UP_TO_BYTES", 0)
    site.define({"name": "varchar"})
    site.upload("a.csv", "name\nZq7Xw9Kp\n")
    site.upload("b.csv", "name\nb\n")
    site.sync()
    assert {".duckdb", ".parquet"} <= {path.suffix for path in holders()}
    site.project("delete", site.table, "a.csv", "--yes", *([] if by_trash else ["--permanent"]))
    if by_trash:
        site.project("trash", site.table, "--empty", "--yes")
    assert (holders(), site.rows()) == ([], [("b",)])


def test_a_file_of_the_users_own_keeps_its_tables_and_can_move(site):
    site.project.settings(warehouse="duckdb:///it's here.db")
    site.sql.path = site.project.root / "it's here.db"
    site.sql("create table mine as select 7")
    site.define({"id": "integer"})
    site.upload("a.csv", "id\n1\n")
    site.project.root = site.project.root.rename(site.project.root.with_name("moved"))
    site.sql.path = site.project.root / "it's here.db"
    assert (site.rows(), site.sql("from mine")) == ([(1,)], [(7,)])


def test_a_file_that_is_no_database_is_left_alone(site):
    site.define({"id": "integer"})
    site.project.write("lake/warehouse.duckdb", "notes")
    assert "not a valid DuckDB" in site.project("publish", code=1).err
    assert site.sql.path.read_text() == "notes"


def test_what_a_connection_writes_after_a_load_is_saved_without_our_rows(site):
    site.define({"name": "varchar"})
    site.upload("a.csv", "name\nZq7Xw9Kp\n")
    with client(site.sql.path, read_only=False) as ask:
        ask(f"create view mine as from {site.table}")
        site.upload("b.csv", "name\nb\n")
        site.project("delete", site.table, "a.csv", "--permanent", "--yes")
        assert ask("create table late as select 7") == "[(1,)]"
    site.upload("c.csv", "name\nc\n")
    (saved,) = site.sql.path.parent.glob("warehouse.late-*.duckdb")
    assert str(saved) in site.project("warehouse").err
    assert (type(site.sql)(saved)("from late"), site.sql("from mine order by 1")) == ([(7,)], [("b",), ("c",)])
    assert not [p for p in site.sql.path.parent.rglob("*") if p.is_file() and b"Zq7Xw9Kp" in p.read_bytes()]


def test_a_connection_that_writes_nothing_leaves_nothing(site):
    site.define({"id": "integer"})
    site.upload("a.csv", "id\n1\n")
    site.sql("create table mine as select 7")
    with client(site.sql.path, read_only=False) as ask:
        ask("from mine")
        site.upload("b.csv", "id\n2\n")
    site.project("publish")
    assert len(list(site.sql.path.parent.rglob("warehouse*.duckdb"))) == 2  # the link and its copy
