import json

import pytest

from amorphic_dagster.examples.text_pdf import text_pdf
from amorphic_dagster.services.sandbox import require_sandbox
from amorphic_dagster_tests.model_server import ModelServer
from amorphic_dagster_tests.nodes.documents.readers import run
from amorphic_dagster_tests.services.test_sandbox import needs_sandbox

pytestmark = needs_sandbox
COLUMNS = {"zip": "varchar", "amount": "decimal(9,2)"}
TOTALS = "result = df.groupby('zip').amount.sum()"


def define(project, source=None, target=None, **settings):
    project.dataset("d.given", **(source or {"columns": COLUMNS}))
    project.dataset("d.made", **(target or {"columns": COLUMNS}))
    node = {"name": "node", "type": "llm", "source": "d.given", "target": "d.made", "prompt": "Add up by zip."}
    project.workflow("flow", node | settings)


def in_turn(*replies):
    waiting = iter(replies)
    return lambda asked: next(waiting)


def test_one_generation_serves_later_files_and_runs(project, model):
    define(project)
    project.upload("d.given", "a.csv", "zip,amount\n01067,0.10\n01067,0.20\n")
    project.upload("d.given", "b.csv", "zip,amount\n02134,5\n")
    model.answer = lambda asked: f"Here it is:\n```python\nprint('noise')\n{TOTALS}\n```"
    first = run(project)
    assert TOTALS in first["code"] and TOTALS in project("logs", first["run_id"]).text
    project.upload("d.given", "c.csv", "zip,amount\n03000,7\n")
    run(project)
    assert project.rows("select * from d.made order by 1") == [("01067", "0.30"), ("02134", "5.00"), ("03000", "7.00")]
    (asked,) = model.requests
    assert "Add up by zip." in asked.instructions and "amount" in asked.text


def test_failing_code_goes_back_to_the_model_with_the_reason(project, model):
    define(project, code_attempts=4)
    project.upload("d.given", "a.csv", "zip,amount\n01067,1\n")
    model.answer = in_turn("import os", "x = 1\nresult = df['missing']", "result = df.assign(amount='many')", TOTALS)
    run(project)
    reasons = [asked.text.partition("Why it failed: ")[2] for asked in model.requests]
    assert "imports os" in reasons[1] and "line 2: KeyError" in reasons[2] and "does not fit d.made" in reasons[3]
    assert project.rows("select * from d.made") == [("01067", "1.00")]


def test_kept_code_that_fails_on_a_file_is_mended_for_it(project, model):
    define(project, {"file_type": "csv"}, {"file_type": "json"})
    model.answer = in_turn("result = {'zip': df.zip[1], 'n': df.n.sum()}", "result = df.zip.tolist()")
    for name, rows in {"a.csv": "01067,1\n02134,2\n", "b.csv": "03000,1\n"}.items():
        project.upload("d.given", name, f"Zip,N\n{rows}")
        run(project)
    made = {name: json.loads(text) for name, text in project.contents("d.made")}
    assert made == {"a.csv-result.json": {"zip": "02134", "n": 3}, "b.csv-result.json": ["03000"]}
    assert "df.zip[1]" in model.requests[1].text


def test_each_text_gets_its_own_code(project, model):
    define(project, {"file_type": "others"}, {"file_type": "txt"})
    project.upload("d.given", "a.txt", "größe")
    project.upload("d.given", "b.pdf", text_pdf(["one"], ["two"]))
    model.answer = lambda asked: "result = ' '.join(text_content.upper().split())"
    assert run(project)["model_calls"] == "2"
    assert project.contents("d.made") == [("a.txt-result.txt", "GRÖSSE"), ("b.pdf-result.txt", "ONE TWO")]


def test_a_hopeless_prompt_is_paid_for_three_files_at_most(project, model):
    define(project, code_attempts=2)
    for number in range(5):
        project.upload("d.given", f"{number}.csv", f"zip,amount\n1,{number}\n")
    model.answer = lambda asked: "I cannot do that."
    failed = run(project, code=1)
    assert (failed["files_failed"], failed["model_calls"]) == ("5", "6")
    assert "no working code after 2 attempts" in failed["said"]


@pytest.mark.parametrize(
    ("code", "seconds", "reason"),
    [
        ("result = open({canary!r}).read()", 60, "the scan refused line 1: it uses open"),
        ("result = pd.read_csv({canary!r})", 60, "the sandbox shows no other files"),
        ("result = pd.read_csv({url!r})", 60, "the sandbox allows no network"),
        ("while True: pass", 1, "stopped at the time limit of 1 s"),
        ("result = bytearray(2**33)", 60, "stopped at the memory limit of 4,096 MB"),
    ],
)
def test_code_that_oversteps_is_stopped_and_the_node_says_why(project, model, code, seconds, reason):
    define(project, target={"file_type": "txt"}, code_attempts=1, code_timeout_seconds=seconds)
    project.upload("d.given", "a.csv", "zip,amount\n1,1\n")
    canary = project.write("canary.csv", "chirp\n")
    with ModelServer() as bystander:
        visits = []
        bystander.verify_request = lambda *connection: visits.append(connection)
        model.answer = lambda asked: code.format(canary=str(canary), url=bystander.url)
        said = run(project, code=1)["said"]
    assert reason in said and "chirp" not in said
    assert not visits and not project.contents("d.made")


def test_without_a_sandbox_the_node_refuses_before_it_pays(project, model, monkeypatch, tmp_path):
    define(project)
    project.upload("d.given", "a.csv", "zip,amount\n1,1\n")
    require_sandbox.cache_clear()
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "apt install bubblewrap" in run(project, code=1)["said"]
    assert not model.requests


def test_files_with_one_header_share_the_code_whose_types_they_fit(project, model):
    define(project, {"file_type": "csv"}, {"file_type": "json"})
    model.answer = lambda asked: "```Python\nresult = [float(df.v.sum())]\n```\nIt gives:\n```\nv n\n1 2\n```"
    for batch, generations in (({"a": ""}, 1), ({"b": "1.5"}, 1), ({"c": "3", "d": ""}, 0)):
        for name, value in batch.items():
            project.upload("d.given", f"{name}.csv", f"k,v\n{name},{value}\n{name},{value}\n")
        run(project)
        assert len(model.taken()) == generations
    assert [json.loads(text) for _, text in sorted(project.contents("d.made"))] == [[0], [3], [6], [0]]
