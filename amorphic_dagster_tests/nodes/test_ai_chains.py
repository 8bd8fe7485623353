"""AI nodes that share a target or feed one another."""

import json
import sqlite3
from contextlib import closing
from itertools import pairwise

import pytest

from amorphic_dagster.examples.text_pdf import text_pdf
from amorphic_dagster.services import backends
from amorphic_dagster.services.service import Backend
from amorphic_dagster.testing import FakeComprehend, FakeTextract, FakeTranscribe, FakeTranslate


@pytest.fixture
def project(project):
    for name in ("raw", "mid", "english", "out"):
        project.dataset(f"d.{name}", file_type="others")
    return project


@pytest.fixture
def use(monkeypatch):
    def use(**fakes):
        for name, fake in fakes.items():
            known = backends.SERVICES[name].backends
            monkeypatch.setitem(known, "local", Backend(lambda _, fake=fake: fake, known["local"].features))

    return use


def node(name, kind, source="raw", target="mid", **fields):
    return {"name": name, "type": kind, "source": f"d.{source}", "target": f"d.{target}", **fields}


def chain(project, *nodes):
    project.workflow("w", *nodes, graph={a["name"]: {"success": [b["name"]]} for a, b in pairwise(nodes)})


class FormsPaidOnce(FakeTextract):
    def analyze(self, call, features, language="en"):
        return call.once("forms", lambda: FakeTextract.analyze(self, call, ["Forms"]))


def test_two_nodes_share_an_output_and_its_call_and_it_outlasts_the_one_that_made_it(project, use):
    use(textract=FormsPaidOnce(fields={"Total:": "12"}))
    second = node("b", "textract", features=["Forms", "Tables"])
    chain(project, node("a", "textract", features=["Text", "Forms"]), second)
    project.upload("d.raw", "a.pdf", text_pdf(["x"]))
    properties = project.run("w")["properties"]
    assert (properties["a.service_calls"], properties["b.service_calls"]) == ("1", "0")
    assert len(project.files("d.mid", "--all")) == 2
    assert project.column("select value from d.mid__form_fields") == ["12"]

    project.workflow("w", node("a", "textract"))
    project.workflow("other", second)
    project.run("other")
    project.run("w", "--full-refresh")
    project.run("other")
    assert project.column("select value from d.mid__form_fields") == ["12"]


GERMAN = node("a", "translate", target_language="de")
FRENCH = node("b", "translate", target_language="fr")


@pytest.mark.parametrize(
    ("first", "second", "clash"),
    [
        (GERMAN, FRENCH, True),
        (GERMAN, FRENCH | {"include": "*.txt"}, True),
        (GERMAN, node("b", "copy_dataset"), True),
        (node("a", "transcribe"), node("b", "medical_transcribe"), True),
        (GERMAN, GERMAN, False),
        (GERMAN | {"include": "de-*"}, FRENCH | {"include": "fr-*"}, False),
        (node("a", "comprehend", language="en"), node("b", "comprehend", features="Topics"), False),
    ],
)
def test_check_refuses_nodes_that_would_replace_each_others_outputs(project, first, second, clash):
    project.workflow("one", first)
    project.workflow("two", second)
    assert ("under the same file names" in project("check", code=2 if clash else 0).text) == clash


def test_entities_have_their_document_and_page_or_time_and_blanks_and_other_types_fail_nothing(project, use):
    comprehend = FakeComprehend({"Zoë": "PERSON", "Jane Doe": "PERSON"})
    use(comprehend=comprehend, transcribe=FakeTranscribe())
    chain(
        project,
        node("read", "textract", features=["Text", "Forms"]),
        node("listen", "transcribe", include="*.wav"),
        node("find", "comprehend", "mid", "out", features=["Entities", "KeyPhrases", "Sentiment"]),
    )
    project.upload("d.raw", "a.pdf", text_pdf(["Café Zoë"], [], ["Zoë again"]))
    project.upload("d.raw", "blank.pdf", text_pdf([]))
    project.upload("d.raw", "call.wav", b"RIFF")
    notes = [plan["note"] for plan in project("plan", "w", "--json").json["nodes"]]
    assert "1 file passed over by type" in notes[0] and "2 files passed over by `include`" in notes[1]

    assert "2 files passed over by type" in project("run", "w").text

    assert len(comprehend.calls) == 2
    places = "select source_file, page, start_seconds, end_seconds from d.out__{} order by all"
    expected = [("a.pdf", 1, None, None), ("a.pdf", 3, None, None), ("call.wav", None, 2.4, 6.8)]
    assert project.rows(places.format("entities")) == expected
    assert project.rows(places.format("labels where feature = 'KeyPhrases'")) == expected
    blank = dict(project.contents("d.out"))["blank.pdf-text.txt-entities.json"]
    assert json.loads(blank) == {"language": None, "entities": []}
    assert project("ai", "entities", "d.raw", "blank.pdf", "--json").json == []


def test_what_is_found_in_a_translation_has_its_document_and_no_page(project, use):
    use(comprehend=FakeComprehend({"Ada": "PERSON"}), translate=FakeTranslate())
    chain(
        project,
        node("read", "textract"),
        node("german", "translate", "mid", "english", target_language="de"),
        node("find", "comprehend", "english", "out"),
    )
    project.upload("d.raw", "a.pdf", text_pdf(["Ada"], ["x"]))
    project.run("w")
    found = project.rows("select source_file, page, details ->> 'text_file' from d.out__entities")
    assert found == [("a.pdf", None, "a.pdf-text.txt")]


def test_a_narrowed_node_says_what_stays_and_the_documented_steps_purge_the_plain_words(project, use):
    def holders():
        return [path for path in project.root.glob("lake/**/*") if path.is_file() and b"555-0142" in path.read_bytes()]

    use(transcribe=FakeTranscribe())
    project.workflow("w", node("listen", "transcribe", features=["Text", "RedactedText"]))
    project.upload("d.raw", "a.wav", b"RIFF")
    project.run("w")
    project.workflow("w", node("listen", "transcribe", features=["RedactedText"]))
    said = project("run", "w").text
    assert "1 finished file had other settings" in said and "--full-refresh" in said

    assert "other settings" not in project("run", "w", "--full-refresh").text
    project("trash", "d.mid", "--empty", "--yes")
    assert [path.name for path in holders()] == ["ledger.db"]
    project("download", "d.raw", project.root / "saved")
    with closing(sqlite3.connect(project.root / "lake/ledger.db")) as daemon:  # which keeps SQLite's log from going
        daemon.execute("select 1 from head").fetchall()
        project("delete", "d.raw", "a.wav", "--permanent", "--with-derived", "--yes")
        assert holders() == []
    project("upload", "d.raw", project.root / "saved")
    project.run("w")
    assert ([name for name, _ in project.contents("d.mid")], holders()) == (["a.wav-redacted_text.txt"], [])


def test_a_plan_gives_an_upper_bound_and_says_what_it_leaves_out(project):
    project.settings(services={"default": "aws"})
    read = {"name": "read", "type": "textract", "SourceDatasetId": "d.raw", "TargetDatasetId": "d.mid"}
    chain(project, read, node("find", "comprehend", "mid", "out"))
    project.upload("d.raw", "a.pdf", text_pdf(["x"]))
    said = " ".join(project("plan", "w").out.split())
    assert "at most $0.0015. That leaves out the files which earlier nodes will write for find." in said


def test_a_search_that_finds_no_dataset_points_to_files(project):
    assert "--files" in project("search", "Babbage").text
