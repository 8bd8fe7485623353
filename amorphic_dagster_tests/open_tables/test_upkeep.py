"""Open tables through kills, outages, sweeps and changes of settings."""

import shutil
import subprocess
import sys
from datetime import timedelta

import boto3
import pytest

from amorphic_dagster.errors import TransientError
from amorphic_dagster.targets.open_tables import catching_up, folder
from amorphic_dagster_tests.open_tables import readers
from amorphic_dagster_tests.workspace import Workspace

COLUMNS = {"id": "integer", "note": "varchar"}
# Runs the command, and dies as by `kill -9` just before publishing's nth write.
DYING = """
import os, sys
from amorphic_dagster.cli.main import app
from amorphic_dagster.targets.open_tables import folder, glue

left = int(sys.argv[1])
def counted(write):
    def dying(*arguments, **options):
        global left
        if (left := left - 1) < 0:
            os._exit(137)
        return write(*arguments, **options)
    return dying
folder.Folder.put, folder.Folder.tidy = counted(folder.Folder.put), counted(folder.Folder.tidy)
glue.GlueTable._put = counted(glue.GlueTable._put)
app(sys.argv[2:])
"""


@pytest.fixture(params=["laptop", "glue", pytest.param("glue_iceberg", marks=pytest.mark.slow)])
def table(request):
    return request.getfixturevalue(request.param)


def kill_at_each_step(table, steps):
    project = table.project
    table.define(COLUMNS, update="reload")
    table.upload("first.csv", "id,note\n1,first\n2,first\n3,first\n")
    for step in steps:
        before = readers.plain(table.read().to_pylist())
        for number in (1, 2, 3):
            project.write(f"next/{number}.csv", f"id,note\n{number},step {step}\n")
        arguments = [str(step), "--project", project.root, "upload", "sales.orders", project.root / "next"]
        done = subprocess.run([sys.executable, "-c", DYING, *arguments], capture_output=True, text=True)
        assert done.returncode in (0, 137) and "warning" not in done.stderr, done.stderr
        assert readers.plain(table.read().to_pylist()) in (before, readers.plain(project.query("from sales.orders")))
        project("publish")
        table.agrees(3)
        if done.returncode == 0:
            return step
    return None


def test_a_kill_before_the_switch_shows_no_half_and_doubles_nothing(laptop):
    assert kill_at_each_step(laptop, [3]) is None


@pytest.mark.slow
def test_a_kill_at_any_step(table):
    assert kill_at_each_step(table, range(10)) >= 3


def test_while_publishing_fails_the_table_stays_whole(table, monkeypatch):
    def down(*_):
        raise TransientError("the network is down")

    project = table.project
    table.define(COLUMNS)
    table.upload("a.csv", "id,note\n1,secret\n")
    table.upload("b.csv", "id,note\n2,kept\n")
    with monkeypatch.context() as outage:
        outage.setattr(catching_up, "data_files", down)
        assert "network is down" in project("delete", "sales.orders", "a.csv", "--permanent", "--yes").err
        project("rebuild", "sales.orders", "--yes")
        project("sweep", "--grace-hours", "0", "--yes")
        assert "network is down" in project("open-tables").out
    assert sorted(table.read()["note"].to_pylist()) == ["kept", "secret"]
    project("publish")
    table.agrees(1)
    assert table.holding("secret") == []
    assert len([name for name in table.objects() if name.endswith(".parquet")]) == 1
    assert "another ledger" not in project("repair").text


def test_a_reader_that_has_begun_can_finish_and_then_its_objects_go(laptop, monkeypatch):
    laptop.define(COLUMNS, update="reload")
    laptop.upload("a.csv", "id,note\n1,old\n")
    begun = readers.iceberg_in_folder(laptop.project, "sales.orders")
    laptop.upload("b.csv", "id,note\n2,new\n")
    laptop.project("sweep", "--grace-hours", "0", "--yes")
    assert begun.scan().to_arrow()["note"].to_pylist() == ["old"]
    monkeypatch.setattr(folder, "READERS_GRACE", timedelta(0))
    laptop.project("publish")
    assert len([name for name in laptop.objects() if "/metadata/" in name]) == 4
    laptop.agrees(1)


def test_publishing_again_writes_nothing_and_mends_a_wiped_table(table):
    table.define(COLUMNS)
    table.upload("a.csv", "id,note\n1,x\n")
    before = table.objects()
    table.project("publish")
    assert table.objects() == before
    if table.database:
        boto3.client("glue").delete_database(Name=table.database)
    else:
        shutil.rmtree(table.project.root / "lake/tables/sales/orders/metadata")
    table.project("publish")
    table.agrees(1)


@pytest.mark.parametrize("kind", ["json", "avro"])
def test_damaged_metadata_is_named(laptop, kind):
    laptop.define(COLUMNS)
    laptop.upload("a.csv", "id,note\n1,x\n")
    for path in laptop.project.root.glob(f"lake/tables/sales/orders/metadata/*.{kind}"):
        path.write_bytes(b"not what it was")
    assert "metadata is damaged" in laptop.project("publish", code=1).err


def test_a_jobs_output_is_published(laptop):
    laptop.define(COLUMNS)
    laptop.project.sql_job("fill", "select 1 as id, 'x' as note", writes=["sales.orders"])
    laptop.project.run("fill")
    laptop.agrees(1)


def test_a_glue_table_of_others_is_left_alone(glue):
    client = boto3.client("glue")
    client.create_database(DatabaseInput={"Name": glue.database})
    client.create_table(DatabaseName=glue.database, TableInput={"Name": "orders", "Description": "theirs"})
    glue.define(COLUMNS)
    assert "did not create" in glue.project.upload("sales.orders", "a.csv", "id,note\n1,secret\n").err
    glue.project("delete-dataset", "sales.orders", "--yes")
    assert client.get_table(DatabaseName=glue.database, Name="orders")["Table"]["Description"] == "theirs"
    assert glue.holding("secret") == []


def test_an_iceberg_table_of_another_lake_is_left_alone(laptop, tmp_path):
    laptop.define(COLUMNS)
    laptop.upload("a.csv", "id,note\n1,x\n")
    other = Workspace(tmp_path / "other")
    other.settings(storage=str(laptop.project.root / "lake"))
    other.dataset("sales.orders", COLUMNS, iceberg=True)
    assert "did not create" in other.upload("sales.orders", "b.csv", "id,note\n2,y\n").err
    laptop.agrees(1)


def test_deleting_the_dataset_takes_its_table_away(table):
    table.define(COLUMNS)
    table.upload("a.csv", "id,note\n1,x\n")
    table.project("delete-dataset", "sales.orders", "--yes")
    assert table.objects() == {}
    assert not table.database or boto3.client("glue").get_tables(DatabaseName=table.database)["TableList"] == []


def test_a_table_that_is_switched_off_does_not_linger(laptop):
    laptop.define(COLUMNS)
    laptop.upload("a.csv", "id,note\n1,x\n")
    laptop.define(COLUMNS, iceberg=False)
    laptop.upload("b.csv", "id,note\n2,y\n")
    assert not [name for name in laptop.objects() if "/metadata/" in name]
    laptop.define(COLUMNS)
    laptop.project("publish")
    laptop.agrees(2)


def test_a_move_from_the_laptop_to_glue_and_then_to_iceberg(laptop, glue):
    settings = (glue.project.root / "amorphic.yaml").read_text()
    laptop.project.settings()
    laptop.define(COLUMNS)
    laptop.upload("a.csv", "id,note\n1,x\n")
    glue.project.write("amorphic.yaml", settings)
    for number, iceberg in enumerate((False, True, False), 2):
        glue.define(COLUMNS, iceberg=iceberg)
        glue.upload(f"{number}.csv", f"id,note\n{number},y\n")
        glue.agrees(number)
        assert any("/metadata/v" in name for name in glue.objects()) == iceberg
    assert not [name for name in laptop.objects() if "/metadata/" in name]


def test_a_project_that_has_moved_catches_up(laptop, tmp_path):
    laptop.define(COLUMNS)
    laptop.upload("a.csv", "id,note\n1,x\n")
    laptop.project.root = laptop.project.root.rename(tmp_path / "my lake #2")
    assert "is behind" in laptop.project("open-tables").out
    laptop.project("publish")
    laptop.agrees(1)


def test_amorphics_options_and_their_faults(laptop):
    project = laptop.project
    options = {"IsIcebergTable": True, "TableProperties": [{"Key": "team", "Value": "sales"}]}
    project.dataset("sales.orders", COLUMNS, IcebergTableOptions=options)
    project("publish")
    assert readers.iceberg_in_folder(project, "sales.orders").properties["team"] == "sales"
    project.dataset("sales.files", iceberg=True)
    project.dataset("sales.dwh", COLUMNS, iceberg=True, target="redshift", table_properties={"gc.enabled": True})
    report = project("check", code=2).text
    assert all(fault in report for fault in ("needs `columns`", "not redshift", "'gc.enabled' is set by the lake"))
