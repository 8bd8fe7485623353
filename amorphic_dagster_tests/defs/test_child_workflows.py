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
