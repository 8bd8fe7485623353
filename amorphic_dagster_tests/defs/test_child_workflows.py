"""Workflows inside workflows."""

import dagster as dg

from amorphic_dagster import build_definitions
from amorphic_dagster.examples.text_pdf import text_pdf


def mail(name, subject=None, to="a@example.com", **fields):
    return {"name": name, "type": "email", "to": to, "subject": subject or name, "body": ".", **fields}


def child(name, resource=None, **fields):
    return {"name": name, "type": "workflow", "resource": resource or name, **fields}


def subjects(project):
    return sorted(message["Subject"] for message in project.mails())


def test_a_parent_s_properties_win_at_every_level(project):
    project.workflow("inner", mail("m", "${a} ${b} ${c} ${d}"), properties=dict.fromkeys("abcd", "inner"))
    project.workflow("middle", child("inner"), properties=dict.fromkeys("bcd", "middle"))
    project.workflow("outer", child("middle"), properties=dict.fromkeys("cd", "outer"))
    run = project.run("outer", "-p", "d=given")
    assert subjects(project) == ["inner middle outer given"]
    assert run["nodes"] == {"middle": "success"}
    assert run["child_nodes"] == {"middle/inner": "success", "middle/inner/m": "success"}


def test_what_one_child_sets_reaches_the_next_and_the_parent(project):
    project.python_job("count", "job.properties['n'] = '7'")
    project.workflow("first", {"name": "count", "type": "etl_job", "resource": "count"})
    project.workflow("second", mail("m", "n is ${n}"), properties={"n": "0"})
    project.workflow("both", child("second"), child("first"), graph={"first": {"success": ["second"]}})
    assert project.run("both")["properties"]["n"] == "7"
    assert subjects(project) == ["n is 7"]


def test_a_failed_child_takes_failure_edges_and_resumes_where_it_failed(project):
    graph = {"one": {"success": ["two"]}, "two": {"failure": ["inner alert"]}}
    project.workflow("work", mail("one"), mail("two", to="${to}"), mail("inner alert"), graph=graph)
    project.workflow("next", mail("three"))
    project.workflow("alarm", mail("m", "${failed_nodes}: ${absent}"))
    graph = {"work": {"success": ["next"], "failure": ["alarm"]}}
    project.workflow("all", child("work"), child("next"), child("alarm"), graph=graph)
    first = project.run("all", "-p", "to=nobody", code=1)
    assert first["nodes"] == {"work": "failure", "next": "skipped", "alarm": "success"}
    assert first["child_nodes"]["next/three"] == "skipped"
    assert subjects(project) == ["inner alert", "one", "work/two, work: (not set)"]
    second = project.run("all", "-p", "to=a@example.com", "--resume", first["run_id"])
    assert second["nodes"] == {"work": "success", "next": "success", "alarm": "skipped"}
    assert subjects(project) == ["inner alert", "one", "three", "two", "work/two, work: (not set)"]


def test_a_child_s_node_keeps_the_progress_of_its_own_workflow(project):
    project.dataset("docs.pdf", file_type="pdf")
    project.dataset("docs.text", file_type="txt")
    project.workflow("read", {"name": "ocr", "type": "textract", "source": "docs.pdf", "target": "docs.text"})
    project.workflow("parent", child("read"))
    processed = []
    for number, name in enumerate(("read", "parent", "read")):
        project.upload("docs.pdf", f"{number}.pdf", text_pdf([f"page {number}"]))
        processed.append(project.run(name)["properties"]["ocr.files_processed"])
    assert processed == ["1", "1", "1"]
    assert len(project.contents("docs.text")) == 3


def test_cycles_and_unknown_children_are_errors(project):
    project.workflow("a", child("b"))
    project.workflow("b", child("c"))
    project.workflow("c", child("a"))
    project.workflow("selfish", child("selfish"), child("typo", "selfsh"))
    said = project("check", code=2).out
    assert any(f"cycle: {' -> '.join('abcabc'[start : start + 4])}" in said for start in range(3))
    assert "workflows/selfish.yaml:5: resource: the workflows run each other in a cycle: selfish -> selfish" in said
    assert "'selfsh' is not a workflow; did you mean 'selfish'?" in said


def test_nesting_that_doubles_at_each_level_is_refused(project):
    project.workflow("w0", mail("m"))
    for level in range(1, 12):
        project.workflow(f"w{level}", child("left", f"w{level - 1}"), child("right", f"w{level - 1}"))
    assert "a run may have 2,000" in project("check", code=2).out


def test_a_child_is_a_nested_graph_however_often_it_is_used(project):
    project.workflow("inner", mail("workflow_result"), mail("b"))
    project.workflow("outer", child("x", "inner"), child("y", "inner"), graph={"x": {"success": ["y"]}})
    definitions = build_definitions(project.root)
    dg.Definitions.validate_loadable(definitions)
    nodes = definitions.resolve_job_def("outer").graph.nodes
    assert [type(node.definition) for node in nodes] == [dg.GraphDefinition] * 2
    project.run("outer")
    assert subjects(project) == ["b", "b", "workflow_result", "workflow_result"]


def job(name, **fields):
    return {"name": name, "type": "etl_job", "resource": name, **fields}


def test_a_node_sees_only_what_leads_to_it_and_the_nearest_wins(project):
    project.python_job("set", "job.properties['who'] = job.arguments['who']")
    project.workflow("a", job("set", arguments={"who": "a"}), mail("m", "a: ${who}"), graph={"set": {"success": "m"}})
    project.workflow("b", mail("m", "b: ${who}"), properties={"who": "default"})
    project.workflow("c", job("set", arguments={"who": "c"}))
    nodes = child("a"), child("b"), child("c"), mail("between"), mail("end", "end: ${who}")
    graph = {"a": {"success": "end"}, "c": {"success": "between"}, "between": {"success": "end"}}
    project.workflow("p", *nodes, graph=graph, max_parallel_nodes=1)
    kept = project.run("p")["properties"]
    assert subjects(project) == ["a: a", "b: default", "between", "end: a"]
    assert {kept["who"], kept.get("a/who") or kept["c/who"]} == {"a", "c"}


def test_an_alert_does_not_tell_of_a_sibling_s_failure(project):
    project.workflow("c", mail("m", to="${to}"), mail("alert", "${failed_nodes}"), graph={"m": {"failure": "alert"}})
    project.workflow("p", child("x", "c"), child("y", "c"))
    project.run("p", code=1)
    assert subjects(project) == ["x/m", "y/m"]


def test_a_parent_s_template_is_filled_in_a_child(project):
    project.workflow("c", mail("m", "email_subject"), properties={"email_subject": "child"})
    project.workflow("p", child("c"), properties={"email_subject": "run ${pipeline_execution_id}"})
    run_id = project.run("p")["run_id"]
    assert subjects(project) == [f"run {run_id}"]


PUT_BACK = """
import boto3
glue, run = boto3.client("glue", region_name="us-east-1"), {"Name": "c", "RunId": job.run_id}
properties = glue.get_workflow_run_properties(**run)["RunProperties"]
properties["put"] = "0"
glue.put_workflow_run_properties(**run, RunProperties=properties)
job.properties["count"] = "0"
"""


def test_a_property_set_to_its_default_is_set_and_one_only_put_back_is_not(project):
    project.python_job("count", PUT_BACK)
    project.workflow("c", job("count"), properties={"count": "0", "put": "0", "own": "c"})
    project.workflow("next", mail("m", "${count} ${put} ${own}"), properties={"own": "next"})
    project.workflow("p", child("c"), child("next"), graph={"c": {"success": "next"}})
    project.run("p")
    assert subjects(project) == ["0 0 next"]


def test_the_timeout_of_a_child_lets_its_alert_go(project):
    project.python_job("slow", "import time; time.sleep(60)")
    project.workflow("c", job("slow"), mail("alert", "${error}"), graph={"slow": {"failure": "alert"}})
    project.workflow("p", child("c", timeout=0.005))
    project.run("p", code=1)
    [subject] = subjects(project)
    assert "the workflow node c timed out" in subject
