import shutil

import pytest

from amorphic_dagster.errors import SetupError
from amorphic_dagster.examples.text_pdf import text_pdf
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger.commits import Author
from amorphic_dagster.spec.loader import load_project
from amorphic_dagster_tests.lake.test_kills import die_at
from amorphic_dagster_tests.workspace import Workspace

TABLE = {"id": "integer"}
MOVING = "__import__('amorphic_dagster.lake.moving.move', fromlist='_')"


@pytest.fixture
def project(local_project):
    local_project.dataset("d.t", TABLE)
    local_project.upload("d.t", "a.csv", "id\n1\n")
    local_project.upload("d.t", "b #é%20.csv", "id\n2\n")
    return local_project


def another_machine(project, **lake):
    root = project.root.with_name("elsewhere")
    return Workspace(shutil.copytree(project.root, root, ignore=shutil.ignore_patterns("lake")), **lake)


def on_disk(project):
    return {path: path.read_bytes() for folder in ("data", "tables", "results") for path in project.objects(folder)}


def test_another_machine_goes_on_where_this_one_stopped(project, shared_lake, monkeypatch):
    project.dataset("d.pdfs", file_type="pdf")
    project.dataset("d.text", file_type="txt")
    for name in ("fed", "copy"):
        project.dataset(f"d.{name}", TABLE)
    project.write(project.root.with_name("partner") / "a.csv", "id\n7\n")
    project.define("datasources", "feed", type="s3", url=str(project.root.with_name("partner")), target="d.fed")
    project.python_job("copy", "job.write('d.copy', job.read('d.t', new_only=True))", reads=["d.t"], writes=["d.copy"])
    project.workflow("w", {"name": "read", "type": "textract", "source": "d.pdfs", "target": "d.text"})
    project.upload("d.pdfs", "a.pdf", text_pdf(["one"]))
    project.upload("d.t", "a.csv", "id\n3\n", "--replace")
    project.upload("d.t", "bad.csv", "id\nx\n", code=1)
    project.upload("d.t", "held.csv", "id\n4\n", "--hold")
    for name, options in (("gone.csv", ["--permanent"]), ("trash.csv", [])):
        project.upload("d.t", name, "id\n5\n")
        project("delete", "d.t", name, "--yes", *options)
    for name in ("copy", "w", "feed"):
        project.run(name)
    datasets = ("d.t", "d.fed", "d.copy", "d.text")
    statuses, objects = [project.statuses(name) for name in datasets], on_disk(project)

    project.settings(**shared_lake)
    assert "amorphic move" in project("files", "d.t", code=1).err
    assert "read back" in project("move").out
    assert "already" in project("move").out
    assert on_disk(project) == objects

    other = another_machine(project, **shared_lake)
    shutil.rmtree(project.root)
    assert other("repair", "--deep").err == ""
    for name in ("copy", "w", "feed"):
        other.run(name)
    assert [other.statuses(name) for name in datasets] == statuses
    monkeypatch.setattr("amorphic_dagster.services.textract.local.LocalTextract.analyze", None)
    other.run("w", "--full-refresh")
    assert other.contents("d.text") == [("a.pdf-text.txt", "one\n")]
    other("restore", "d.t", "trash.csv")
    other("process", "d.t")
    other("sweep", "--grace-hours", "0", "--yes")
    other.run("copy")
    assert other.column("from d.copy order by id") == [2, 3, 4, 5]


def test_the_old_place_is_closed_also_to_a_process_that_has_it_open(project, shared_lake, postgres):
    with Lake(load_project(project.root)) as lake:
        project.settings(**shared_lake)
        project("move")
        with pytest.raises(SetupError, match="has moved"), lake.commit(Author()):
            pass
    project.settings()
    message = project("query", "from d.t", code=1).err
    assert shared_lake["storage"] in message and "Pa55word" not in message
    assert "too late" in project("move", "--cancel", code=2).err
    project.settings(**shared_lake | {"ledger": postgres.url})
    assert "out of date" in project("move", code=2).err


def test_a_move_is_killed_at_each_step_and_then_finishes(project, shared_lake):
    project.settings(**shared_lake)
    for place in ("Storage.sha256", f"{MOVING}.copy_rows", "__import__('psycopg').Connection.commit"):
        die_at(place, project, "move")
        assert "amorphic move" in project("files", "d.t", code=1).err
    Workspace(project.root, **shared_lake).objects("data")[0].write_bytes(b"id\n9\n")
    project("move")
    assert project("repair", "--deep").err == ""
    assert project.column("from d.t order by id") == [1, 2]


def test_a_damaged_original_stops_the_move_and_it_can_be_given_up(project, shared_lake):
    project.objects("data")[0].write_text("id\n9\n")
    project.settings(**shared_lake)
    assert "1 missing or altered object" in project("move", code=1).err
    project.settings()
    assert "--cancel" in project.upload("d.t", "c.csv", "id\n3\n", code=1).err
    project("move", "--cancel")
    project("repair", "--deep", "--fix", "--from", project.root / "incoming")
    project.settings(**shared_lake)
    project("move")
    assert project.column("from d.t order by id") == [1, 2]


def test_a_move_that_is_refused_leaves_the_lake_open(project, shared_lake):
    from amorphic_dagster.lake.ledger import leases

    assert "first set" in project("move", code=2).err
    with Lake(load_project(project.root)) as lake, leases.hold(lake.ledger, "run:1:a"):
        project.settings(**shared_lake)
        assert "is going" in project("move", code=1).err
    project.settings(**shared_lake | {"storage": "s3://absent/lake"})
    assert "check `storage`" in project("move", code=1).err
    another_machine(project, **shared_lake).upload("d.t", "z.csv", "id\n9\n")
    project.settings(**shared_lake)
    assert "another lake" in project("move", code=2).err
    project.settings()
    project.upload("d.t", "c.csv", "id\n3\n")


def test_a_copy_of_the_folder_is_not_told_that_it_has_moved(project, shared_lake):
    twin = Workspace(shutil.copytree(project.root, project.root.with_name("twin")))
    twin.upload("d.t", "c.csv", "id\n3\n")
    for each in (project, twin):
        each.settings(**shared_lake)
    project("move")
    assert "another copy" in twin("move", code=2).err


def test_published_tables_follow_and_the_old_ones_stay(project, shared_lake):
    pytest.importorskip("pyiceberg")
    project.dataset("d.t", TABLE, iceberg=True)
    project("publish")
    objects = on_disk(project)
    moved = Workspace(project.root, **shared_lake)
    moved.settings(catalog="none")
    moved("move")
    moved("publish")
    assert on_disk(project) == objects and moved.objects("tables/d/t/metadata")


def test_a_failed_run_is_resumed_with_its_manifest(project, shared_lake):
    check = {"name": "loaded", "type": "file_load_validation"}
    mail = {"name": "tell", "type": "email", "to": "a@example.com", "subject": "s", "body": "b"}
    project.dataset("d.copy", TABLE, update="reload")
    project.sql_job("copy", "from d.t", reads=["d.t"], writes=["d.copy"])
    nodes = {"name": "copy", "type": "etl_job", "resource": "copy"}, check
    graph = {"copy": {"success": ["loaded"]}, "loaded": {"success": ["tell"]}}
    project.workflow("w", *nodes, mail | {"attachments": ["${loaded.output_manifest_file}"]}, graph=graph)
    blocked = project.write("lake/outbox", "a file where the folder should be")
    run = project.run("w", code=1)["run_id"]
    blocked.unlink()
    project.settings(**shared_lake)
    project("move")
    shutil.rmtree(project.root / "lake/manifests")
    project.run("w", "--resume", run)
    assert [len(list(mail.iter_attachments())) for mail in project.mails()] == [1]
