"""Random graphs with random failures, against a model of the join rule, through real re-executions."""

import random

import dagster as dg
import pytest

SEEDS = range(12)


def random_graph(chance):
    names = [f"n{number}" for number in range(chance.randint(3, 8))]
    edges = [
        (parent, kind, child)
        for position, child in enumerate(names)
        for parent in names[:position]
        for kind, odds in (("success", 0.35), ("failure", 0.2))
        if chance.random() < odds
    ]
    return {name: chance.choice(["all", "all", "any"]) for name in names}, edges


def model(joins, edges, failing, succeeded):
    """How each node ends, and which ones do their work. One that has succeeded before does not do it again."""
    ended, worked = {}, []
    for node, join in joins.items():
        into = [(kind, ended[parent] == kind) for parent, kind, child in edges if child == node]
        needed = [taken for kind, taken in into if kind == "success"]
        due = not into or ("failure", True) in into or (needed and all(needed))
        if not (due or (join == "any" and any(taken for _, taken in into))):
            ended[node] = "skipped"
        elif node in succeeded:
            ended[node] = "success"
        else:
            ended[node] = "failure" if node in failing else "success"
            worked += [node] * (node not in failing)
    return ended, worked


@pytest.mark.parametrize("seed", SEEDS)
def test_runs_agree_with_the_model(project, seed):
    chance = random.Random(seed)
    joins, edges = random_graph(chance)
    graph = {}
    for parent, kind, child in edges:
        graph.setdefault(parent, {}).setdefault(kind, []).append(child)
    nodes = [
        {"name": name, "type": "email", "join": join, "to": f"${{to_{name}}}", "subject": name, "body": "."}
        for name, join in joins.items()
    ]
    project.workflow("w", *nodes, graph=graph)
    succeeded, resume = [], []
    for attempt in range(4):
        failing = {name for name in joins if chance.random() < 0.6 - 0.15 * attempt} | (
            {"n0"} if attempt == 0 else set()
        )
        expected, worked = model(joins, edges, failing, succeeded)
        succeeded += worked
        recipients = [f"-pto_{name}={'nobody' if name in failing else 'a@example.com'}" for name in joins]
        failed = "failure" in expected.values()
        run = project.run("w", *recipients, *resume, code=int(failed))
        assert run["nodes"] == expected
        assert sorted(mail["Subject"] for mail in project.mails()) == sorted(succeeded)
        assert_dagster_shows(project, run)
        if not failed:
            break
        resume = ["--resume", run["run_id"]]


def assert_dagster_shows(project, run):
    with dg.DagsterInstance.from_config(str(project.root / "lake/dagster")) as instance:
        logs = instance.all_logs(run["run_id"])
    red = {entry.step_key for entry in logs if entry.dagster_event_type == dg.DagsterEventType.STEP_FAILURE}
    assert red == {node for node, status in run["nodes"].items() if status == "failure"}
    for node in {entry.step_key for entry in logs} & run["nodes"].keys():
        said = any(entry.user_message.startswith(f"{node} was skipped: it ") for entry in logs)
        assert said == (run["nodes"][node] == "skipped")


def test_branches_in_their_own_processes_follow_the_same_rule(project):
    project.python_job("flaky", "assert job.properties['mended'] == 'yes'")
    project.python_job("steady", "open('ran', 'a').write('x')")
    nodes = [{"name": name, "type": "etl_job", "resource": name} for name in ("flaky", "steady")]
    nodes += [{"name": name, "type": "end_node"} for name in ("both done", "if")]
    graph = {"flaky": {"success": ["both done"], "failure": ["if"]}, "steady": {"success": ["both done"]}}
    project.workflow("side-by-side", *nodes, graph=graph)
    first = project.in_own_process("run", "side-by-side", "--json", "-p", "mended=no", code=1).json
    assert list(first["nodes"].values()) == ["failure", "success", "skipped", "success"]
    second = project.in_own_process(
        "run", "side-by-side", "--json", "-p", "mended=yes", "--resume", first["run_id"]
    ).json
    assert list(second["nodes"].values()) == ["success", "success", "success", "skipped"]
    assert (project.root / "ran").read_text() == "x"
