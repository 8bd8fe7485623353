import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["files", "d.tt"], "did you mean 'd.t'"),
        (["upload", "d.t", "nowhere.csv"], "no file or folder"),
        (["run", "nothing"], "not a workflow, job or schedule"),
        (["run", "w", "-p", "oops"], "KEY=VALUE"),
        (["run", "w", "--resume", "nothing"], "is not a run of w"),
        (["query", "select 1", "--project", "nowhere"], "amorphic init"),
        (["init", "somewhere", "--example", "ordres"], "did you mean 'orders'"),
    ],
)
def test_a_wrong_call_exits_with_2_and_says_why(project, arguments, words):
    project.dataset("d.t", {"id": "integer"})
    project.workflow("w", {"name": "n", "type": "start_node"})
    result = project(*arguments, code=2)
    assert (words in result.err, result.out) == (True, "")


def test_upload_and_query_do_not_import_dagster(project):
    project.dataset("d.t", {"id": "integer"})
    for arguments in (["upload", "d.t", project.write("a.csv", "id\n1\n")], ["query", "from d.t"]):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", *project.command(*arguments)[1:]],
            capture_output=True,
            text=True,
            check=True,
        )
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert ("pyarrow" in imported, "dagster" in imported) == (True, False)


def test_only_the_result_goes_to_standard_output(project):
    project.python_job("noisy", "print('chatter')")
    result = project.in_own_process("run", "noisy", "--json")
    assert (result.json["nodes"], "chatter" in result.err) == ({"noisy": "success"}, True)


def test_dagsters_own_commands_work_in_a_new_project(project, tmp_path):
    folder = tmp_path / "new"
    project("init", folder, "--example", "orders")
    project("init", folder, code=2)
    project.root = folder
    project("upload", "sales.orders", folder / "incoming/orders/2026-01.csv")
    module = ["-m", "amorphic_dagster.definitions"]
    for arguments in (
        ["job", "list"],
        ["job", "execute", *module, "-j", "daily"],
        ["asset", "materialize", *module, "--select", "sales/revenue"],
    ):
        environment = os.environ | {"DAGSTER_HOME": str(folder)}
        done = subprocess.run(
            [sys.executable, "-m", "dagster", *arguments], cwd=folder, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
    assert project.column("select sum(orders) from sales.revenue") == [200]
