"""Outputs are committed in batches, which must lose nothing and double nothing."""

import shutil
import subprocess
import threading

import pytest

from amorphic_dagster.lake.ledger.progress import Progress
from amorphic_dagster_tests.cluster.servers import Translator
from amorphic_dagster_tests.nodes.waiting import wait_for

TRANSLATE = {"name": "each", "type": "translate", "source": "d.notes", "target": "d.german", "target_language": "de"}
FILES, AT_ONCE = 30, 4
TRANSLATED = [(f"{number:02}.txt", f"[de] Note {number}") for number in range(FILES)]


@pytest.fixture
def translator(project, monkeypatch):
    project.settings(services={"translate": "aws"})
    project.dataset("d.notes", file_type="txt")
    project.dataset("d.german", file_type="txt")
    project.workflow("w", TRANSLATE)
    for number in range(FILES):
        project.write(f"incoming/notes/{number:02}.txt", f"Note {number}")
    project("upload", "d.notes", project.root / "incoming/notes")
    with Translator() as translator:
        for name, value in translator.variables.items():
            monkeypatch.setenv(name, value)
        yield translator


def test_a_kill_repays_only_the_calls_under_way(project, translator):
    allowed = threading.Semaphore(20)
    translator.before_reply = lambda text: allowed.acquire(timeout=120)
    with subprocess.Popen(project.command("run", "w"), stderr=subprocess.DEVNULL) as run:
        try:
            wait_for(lambda: len(translator.asked) == 20 + AT_ONCE)
        finally:
            run.kill()
    allowed.release(FILES)
    project.run("w")
    assert (project.contents("d.german"), len(translator.asked)) == (TRANSLATED, FILES + AT_ONCE)


def test_a_commit_that_the_server_breaks_off_is_made_again_and_counts_once(project, translator, postgres, monkeypatch):
    shutil.rmtree(project.root / "lake")
    project.settings(services={"translate": "aws"}, ledger=postgres.url)
    project("upload", "d.notes", project.root / "incoming/notes")
    finish, broken = Progress.finish, []

    def finish_and_lose_the_connection(progress, *arguments):
        finish(progress, *arguments)
        if not broken:
            broken.append(True)
            progress.connection.exec_driver_sql("select pg_terminate_backend(pg_backend_pid())")

    monkeypatch.setattr(Progress, "finish", finish_and_lose_the_connection)
    assert project.run("w")["properties"]["each.files_processed"] == str(FILES)
    assert broken
    assert (project.contents("d.german"), len(project.files("d.german", "--all"))) == (TRANSLATED, FILES)


def test_an_output_that_is_rejected_fails_its_own_file_alone(project):
    project.dataset("d.notes", file_type="txt")
    project.dataset("d.numbers", {"n": "integer"})
    project.write("models/m.py", "def predict(path):\n    return b'n\\n' + path.read_bytes()\n")
    project.define("models", "m", type="python", entry_point="m.py", input="file", output_type="csv")
    project.workflow(
        "w", {"name": "each", "type": "ml_model_inference", "resource": "m", "source": "d.notes", "target": "d.numbers"}
    )
    for name in ("1", "2", "3", "4x", "5", "6"):
        project.write(f"incoming/notes/{name}.txt", name)
    project("upload", "d.notes", project.root / "incoming/notes")
    assert "1 failed: 4x.txt: its output 4x.txt-m.csv was rejected" in project.run("w", code=1)["properties"]["error"]
    assert project.column("select n from d.numbers order by n") == [1, 2, 3, 5, 6]
    assert len(list(project.root.glob("lake/data/d/numbers/*/*"))) == 5
