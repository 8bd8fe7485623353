import json
import os
import signal
import sqlite3
import subprocess
import threading
from collections import Counter
from contextlib import closing

import pytest

from amorphic_dagster_tests.model_server import Http, completion, model_server  # noqa: F401

TICKET = {"id": "integer", "text": "varchar"}
ROWS = "select id, label from help.labelled order by id"
FAILED = "select source_file, row_number, reason, record from help.labelled__failed_rows"


def shout(asked):
    return {"label": asked.row["text"].upper()}


@pytest.fixture
def server(project, model_server):  # noqa: F811
    model_server.answer = shout
    project.settings(llm=model_server.settings(retry_seconds=0.4))
    project.dataset("help.tickets", TICKET, same_name="replace")
    project.dataset("help.labelled", {"id": "integer", "label": "varchar(8)"})
    define(project)
    return model_server


def define(project, **more):
    node = {"name": "label", "type": "llm", "execution_mode": "enrichment", "per_record_prompt": "Label it."}
    project.workflow("enrich", node | {"source": "help.tickets", "target": "help.labelled"} | more)


def upload(project, texts, name="t.csv"):
    texts = texts if isinstance(texts, dict) else dict(enumerate(texts, 1))
    project.upload("help.tickets", name, "id,text\n" + "".join(f"{id},{text}\n" for id, text in texts.items()))


def asked_about(server):
    return sorted(asked.row["text"] for asked in server.taken())


def test_only_a_failed_row_is_asked_again_until_the_prompt_changes(project, server):
    upload(project, "abc")
    server.answer = lambda asked: completion(shout(asked), "length" if asked.row["id"] == 2 else "stop")
    properties = project.run("enrich", code=1)["properties"]
    assert [properties[f"label.{name}"] for name in ("rows_enriched", "rows_failed", "cost_usd")] == [
        "2",
        "1",
        "0.000600",
    ]
    assert (properties["total_model_cost_usd"], properties["total_model_tokens"]) == ("0.000600", "330")
    assert list(server.taken()[0].schema["properties"]) == ["label"]
    assert project.rows(ROWS) == [(1, "A"), (3, "C")]
    [(file, number, reason, record)] = project.rows(FAILED)
    assert (file, number, json.loads(record)) == ("t.csv", 2, {"id": 2})
    assert "token limit" in reason

    server.answer = shout
    define(project, per_record_prompt="Label it well.")
    project.run("enrich")
    assert asked_about(server) == ["b"]
    assert (project.rows(ROWS), project.rows(FAILED)) == ([(1, "A"), (2, "B"), (3, "C")], [])

    server.answer = lambda asked: {"label": "new"}
    define(project, per_record_prompt="Label it anew.", mode="all")
    project.run("enrich")
    assert asked_about(server) == ["a", "b", "c"]
    assert project.rows(ROWS) == [(1, "new"), (2, "new"), (3, "new")]

    before = project.files("help.labelled")
    project.run("enrich")
    assert (asked_about(server), project.files("help.labelled")) == ([], before)


def test_each_kind_of_bad_reply_fails_its_row_alone(project, server):
    project.settings(llm=server.settings(retry_seconds=0.8, timeout_seconds=1))
    tries = Counter()

    def answer(asked):
        text = asked.row["text"]
        tries[text] += 1
        if text == "stall" and tries[text] == 1:
            return server.stall()
        return {
            "busy": Http(429) if tries[text] <= 2 else shout(asked),
            "mended": shout(asked) if asked.is_repair else "{",
            "garbage": "{",
            "guarded": completion(shout(asked), "content_filter"),
        }.get(text, shout(asked))

    server.answer = answer
    upload(project, ["busy", "mended", "stall", "garbage", "guarded", "far too long"])
    assert project.run("enrich", code=1)["properties"]["label.guardrail_hits"] == "1"
    assert project.rows(ROWS) == [(1, "BUSY"), (2, "MENDED"), (3, "STALL")]
    reasons = [row[2] for row in project.rows(FAILED)]
    assert all(word in reason for word, reason in zip(("JSON", "guardrail", "FAR TOO LONG"), reasons, strict=True))
    server.taken()
    server.answer = lambda asked: {"label": "fine"}
    project.run("enrich")
    assert asked_about(server) == ["far too long", "garbage", "guarded"]


def test_refusal_stops_early_and_marks_no_row(project, server, monkeypatch):
    monkeypatch.setenv("MODEL_KEY", "sk-canary")
    project.settings(llm=server.settings(api_key="${env:MODEL_KEY}"))
    server.answer = lambda asked: Http(401, asked.headers["Authorization"])
    upload(project, ["x"] * 300)
    assert "llm.api_key" in project("run", "enrich", code=1).text
    assert len(server.requests) <= 8
    assert project.rows(FAILED) == []
    assert not [path for path in project.root.rglob("*") if path.is_file() and b"sk-canary" in path.read_bytes()]


def test_equal_rows_cost_one_call_and_a_correction_leaves_nothing_stale(project, server):
    project.upload("help.tickets", "t.csv", "id,text\n1,a\n1,a\n2,b\n")
    project.run("enrich")
    assert (asked_about(server), project.rows(ROWS)) == (["a", "b"], [(1, "A"), (1, "A"), (2, "B")])
    upload(project, {1: "a", 3: "c"})
    assert project("plan", "enrich", "--json").json["nodes"][0]["service_calls"] == 1
    project.run("enrich")
    assert (asked_about(server), project.rows(ROWS)) == (["c"], [(1, "A"), (3, "C")])
    define(project, name="renamed")
    project.run("enrich")
    assert (asked_about(server), project.rows(ROWS)) == ([], [(1, "A"), (3, "C")])


def test_limits_stop_cleanly_even_with_retries_and_the_next_run_goes_on(project, server):
    upload(project, [f"t{number}" for number in range(50)])
    define(project, max_calls=30, checkpoint_interval=20, retries=1, retry_delay_seconds=0)
    assert "`max_calls`" in project("run", "enrich", code=1).text
    assert len(server.taken()) == len(project.rows(ROWS)) == 30
    define(project, max_cost=0.003)
    assert "`max_cost`" in project("run", "enrich", code=1).text
    assert 0 < len(server.requests) <= 15
    define(project)
    project.run("enrich")
    assert len(server.taken()) == 20
    assert project.rows(ROWS) == [(number + 1, f"T{number}") for number in range(50)]


def test_a_half_done_file_that_is_corrected_leaves_nothing_stale(project, server):
    upload(project, "abc")
    server.answer = lambda asked: "{" if asked.row["text"] == "b" else shout(asked)
    define(project, fail_on_error=True, concurrency=1)
    project.run("enrich", code=1)
    assert (asked_about(server), project.rows(ROWS)) == (["a", "b", "b"], [(1, "A")])
    upload(project, "x")
    project.run("enrich")
    assert (project.rows(ROWS), project.rows(FAILED)) == ([(1, "X")], [])


@pytest.mark.parametrize("structured", [True, False])
def test_a_latest_record_source_is_mirrored(project, server, structured):
    def labels():
        if structured:
            return sorted(label for _, label in project.rows(ROWS))
        return sorted(
            json.loads(line)["label"] for _, text in project.contents("help.labelled") for line in text.splitlines()
        )

    keys = {"update": "latest_record", "record_keys": ["id"], "latest_record_indicator": "v"}
    project.dataset("help.tickets", TICKET | {"v": "integer"}, **keys)
    schema = {"properties": {"label": {"type": "string", "required": True}}}
    if not structured:
        project.dataset("help.labelled", file_type="others")
    define(project, output_schema=schema)
    project.upload("help.tickets", "1.csv", "id,text,v\n1,old,1\n1,a,2\n2,b,1\n3,c,1\n")
    project.run("enrich")
    assert asked_about(server) == ["a", "b", "c"]
    define(project, output_schema=schema, per_record_prompt="Another prompt.")
    project.upload("help.tickets", "2.csv", "id,text,v\n2,b2,2\n3,late,0\n")
    project.run("enrich")
    assert (asked_about(server), labels()) == (["b2"], ["A", "B2", "C"])
    project("delete", "help.tickets", "2.csv", "--yes")
    project.run("enrich")
    assert labels() == ["A", "B", "C"]


def test_the_first_matching_condition_chooses_prompt_and_schema(project, server):
    project.dataset("help.labelled", TICKET | {"label": "varchar", "price": "decimal(22,2)"})
    rules = [
        {"Condition": "{{text}} in ['a', 'b'] and {{id}} > 1", "PerRecordPrompt": "${turn}."},
        {"Condition": "{{text}} != 'a'", "OutputSchema": {"properties": {"text": {"type": "string"}}}},
    ]
    define(project, prompt="System.", conditional_prompts=rules)
    server.answer = lambda asked: (
        f'{{"label": "{asked.instructions.split()[1]}", "price": 12345678901234567890.25, "id": 9, "text": "new"}}'
    )
    upload(project, "abc")
    project.run("enrich", "-p", "turn=First")
    price = "12345678901234567890.25"
    assert project.rows("from help.labelled order by id") == [
        (1, "a", "Label", price),
        (2, "b", "First.", price),
        (3, "new", None, None),
    ]


def test_without_skipping_every_run_asks_again_and_misfits_cost_nothing(project, server):
    project.dataset("help.labelled", {"id": "smallint", "label": "varchar"})
    upload(project, {1: "a", 99999: "b"})
    define(project, mode="all", skip_previously_enriched_records=False)
    for _ in range(2):
        project.run("enrich", code=1)
        assert (asked_about(server), project.rows(ROWS)) == (["a"], [(1, "A")])
    assert "99999" in project.rows(FAILED)[0][2]


def test_kills_repay_only_the_calls_in_flight(project, server):
    rows, at_once, running = 400, 4, []
    marks, lock = [70, 170, 290], threading.Lock()

    def answer(asked):
        with lock:
            if marks and len(server.requests) >= marks[0]:
                marks.pop(0)
                os.killpg(running[-1].pid, signal.SIGKILL)
        return shout(asked)

    server.answer = answer
    upload(project, [f"t{number}" for number in range(rows)])
    define(project, concurrency=at_once, checkpoint_interval=20)
    for _ in range(3):
        running.append(subprocess.Popen(project.command("run", "enrich"), start_new_session=True))
        assert running[-1].wait() == -signal.SIGKILL
    project.run("enrich")
    assert project.rows(ROWS) == [(number + 1, f"T{number}") for number in range(rows)]
    assert len(server.requests) <= rows + 3 * at_once


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"max_cost": 1, "model": "mystery"}, "needs the price of 'mystery'"),
        ({"per_record_prompt": ""}, "needs `per_record_prompt`"),
        ({"checkpoint_interval": 5}, "20"),
        ({"execution_mode": "basic", "prompt": "Sum."}, "only applies with `execution_mode: enrichment`"),
        ({"output_schema": {"properties": {"lable": {"type": "string"}}}}, "did you mean 'label'"),
        ({"output_schema": {"properties": {"label": {"enums": []}}}}, "did you mean 'enum'"),
        ({"output_schema": {"properties": {"label": {"$ref": "other.json"}}}}, "inside this schema"),
        ({"conditional_prompts": [{"condition": "{{txet}} == 1", "per_record_prompt": "A"}]}, "did you mean 'text'"),
        ({"conditional_prompts": [{"condition": "len({{text}})", "per_record_prompt": "A"}]}, "expected a {{column}}"),
    ],
)
def test_check_refuses(project, server, settings, said):
    define(project, **settings)
    assert said in project("check", code=2).text


def test_check_says_how_to_set_a_model_up(project, server):
    project.settings()
    assert "llm: {backend: openai" in project("check", code=2).text


def test_a_timeout_does_not_wait_for_a_stalled_server(project, server):
    project.settings(llm=server.settings(timeout_seconds=3600))
    server.answer = lambda asked: server.stall()
    upload(project, "a")
    define(project, timeout=0.03)
    assert "timed out" in project.in_own_process("run", "enrich", code=1).text


def test_deleting_a_source_for_good_forgets_its_answers_and_failed_rows(project, server):
    server.answer = lambda asked: {"label": "kestrel" if asked.row["id"] == 1 else "too long: osprey"}
    upload(project, "ab")
    project.run("enrich", code=1)
    project("delete", "help.tickets", "t.csv", "--permanent", "--with-derived", "--yes")
    assert (project.rows(ROWS), project.rows(FAILED)) == ([], [])
    with closing(sqlite3.connect(project.root / "lake/ledger.db")) as ledger:
        assert [ledger.execute(f"select * from {table}").fetchall() for table in ("results", "enriched_rows")] == [
            [],
            [],
        ]


def test_a_row_stays_until_a_redo_replaces_it(project, server):
    upload(project, [f"t{number}" for number in range(1, 46)])
    project.run("enrich")
    define(project, per_record_prompt="Anew.")
    assert "whose outputs stay until `mode: all` or `--full-refresh`" in project("run", "enrich").text
    define(project, per_record_prompt="Anew.", mode="all", checkpoint_interval=20)
    server.answer = lambda asked: Http(500) if asked.row["id"] in (1, 30) else {"label": "new"}
    project.run("enrich", code=1)
    assert project.rows(ROWS) == [(id, f"T{id}" if id in (1, 30) else "new") for id in range(1, 46)]
    assert [row[1] for row in project.rows(FAILED)] == [1, 30]
    server.taken()
    server.answer = lambda asked: {"label": "new"}
    assert "other settings" not in project("run", "enrich").text
    assert (asked_about(server), project.rows(FAILED)) == (["t1", "t30"], [])
    assert project.rows(ROWS) == [(id, "new") for id in range(1, 46)]


def test_a_deleted_file_that_is_sent_again_replaces_its_rows(project, server):
    for texts in ("ab", "ac", "ab"):
        upload(project, texts)
        project.run("enrich")
        assert project.rows(ROWS) == list(enumerate(texts.upper(), 1))
        project("delete", "help.tickets", "t.csv", "--yes")
    assert asked_about(server) == ["a", "b", "c"]


def test_without_skipping_an_unfinished_redo_is_continued(project, server):
    upload(project, "ab")
    upload(project, {3: "c"}, "u.csv")
    redo = {"mode": "all", "skip_previously_enriched_records": False, "concurrency": 1}
    define(project, max_calls=2, **redo)
    project.run("enrich", code=1)
    assert project("plan", "enrich", "--json").json["nodes"][0]["service_calls"] == 1
    project.run("enrich")
    assert asked_about(server) == ["a", "b", "c"]
    define(project, **redo)
    server.answer = lambda asked: Http(400) if asked.row["id"] == 2 else {"label": "new"}
    project.run("enrich", code=1)
    assert asked_about(server) == ["a", "b", "c"]
    server.answer = shout
    project.run("enrich", "--retry-failed")
    assert (asked_about(server), project.rows(ROWS)) == (["b"], [(1, "new"), (2, "B"), (3, "new")])


def test_an_optional_null_keeps_the_sources_value_as_leaving_it_out_does(project, server):
    project.dataset("help.labelled", TICKET)
    define(project, output_schema={"properties": {"text": {"type": "string"}}})
    server.answer = lambda asked: {"a": {"text": None}, "b": {}, "c": {"text": "new"}}[asked.row["text"]]
    upload(project, "abc")
    project.run("enrich")
    assert project.rows("from help.labelled order by id") == [(1, "a"), (2, "b"), (3, "new")]


def test_with_no_model_named_the_servers_only_one_is_used(project, server):
    project.settings(llm={"backend": "openai", "base_url": server.url})
    define(project, mode="all")
    upload(project, "a")
    project("check")
    for name in ("one", "two"):
        server.models = [name]
        assert project("plan", "enrich", "--json").json["nodes"][0]["service_calls"] == 1
        project.run("enrich")
        assert [asked.body["model"] for asked in server.taken()] == [name]
    server.models = ["one", "two"]
    assert "has one, two; name the model: `llm.model`" in project("run", "enrich", code=1).text
    project.settings(llm={"backend": "bedrock"})
    assert "`llm.model`" in project("check", code=2).text
