import dagster as dg
import pytest

from amorphic_dagster.examples.text_pdf import text_pdf
from amorphic_dagster.services.comprehend import local
from amorphic_dagster.testing import FakeComprehend, FakeRekognition, FakeTranscribe, FakeTranslate
from amorphic_dagster_tests.defs.daemon import Daemon
from amorphic_dagster_tests.services.pictures.samples import png, sign

SENSOR = "analyse_d_files"
NAMES = {"Ada": "PERSON", "Acme": "ORGANIZATION"}


@pytest.fixture
def comprehend(monkeypatch):
    """Also for the commands, which take no resources."""
    fake = FakeComprehend(NAMES, sentiment="NEGATIVE")
    monkeypatch.setattr(local, "LocalComprehend", lambda project: fake)
    return fake


@pytest.fixture
def daemon(project):
    with dg.instance_for_test() as instance:
        yield lambda **resources: Daemon(project, instance, **resources)


def found(project, query):
    return [file["name"] for file in project("search", query, "--files", "--json").json]


def results(project, name):
    return project("ai", "results", "d.files", name, "--json").json


def test_new_files_are_analysed_searched_and_corrected(project, daemon, comprehend):
    project.dataset("d.files", file_type="others", AreAIServicesEnabled=True, classifications=["secret"])
    project.upload("d.files", "a.pdf", text_pdf(["Ada made a late", "payment."]))
    project.upload("d.files", "b.txt", "Acme paid.")
    project.upload("d.files", "c.png", png(sign("c")))
    project.upload("d.files", "d.bin", "Ada")
    assert results(project, "a.pdf")["status"] == "pending"
    running = daemon(rekognition=FakeRekognition({"Labels": ["Cat"], "Text": ["Exit"]}), transcribe=FakeTranscribe())
    assert [run.success for run in running.runs(SENSOR)] == [True]
    assert running.runs(SENSOR) == []

    report = results(project, "a.pdf")
    assert (report["status"], report["text"]) == ("completed", "Ada made a late\npayment.\n")
    assert (report["entities"][0]["text"], report["sentiment"]["label"]) == ("Ada", "NEGATIVE")
    assert results(project, "d.bin")["status"] == "not analysed"
    assert "Cat" in project("ai", "results", "d.files", "c.png").out
    for query, names in {
        'Content:"LATE payment"': ["a.pdf"],
        "Entities:acme AND Labels:negative": ["b.txt"],
        "cat OR paid": ["b.txt", "c.png"],
        "Content:ex?t": ["c.png"],
        "a.pdf": ["a.pdf"],
    }.items():
        assert found(project, query) == names, query
    assert project("describe", "d.files_ai", "--json").json["classifications"] == ["secret"]

    project.upload("d.files", "a.pdf", b"%PDF-1.4 and no more", "--replace")
    assert found(project, "Entities:ada") == []
    project.run("analyse.d.files", code=1)
    assert results(project, "a.pdf")["errors"][0].startswith("textract: not a PDF")
    assert project.column("select text from d.files_ai__entities") == ["Acme"]


@pytest.mark.parametrize(("language", "english"), [("de", "[en] Ada zahlt."), ("en", "Ada zahlt.")])
def test_results_come_from_the_translation(project, daemon, comprehend, language, english):
    keys = {"AreAIServicesEnabled": True, "IsTranslateAIResultsEnabled": True}
    project.dataset("d.files", file_type="txt", partition_keys=["year"], **keys)
    project.upload("d.files", "a.txt", "Ada zahlt.", "--partition", "year=2026")
    assert [run.success for run in daemon(translate=FakeTranslate(language)).runs(SENSOR)] == [True]
    assert comprehend.calls == [results(project, "a.txt")["english_text"]] == [english]
    assert project.column("select source_file from d.files_ai__entities") == ["year=2026/a.txt"]


def test_commands_and_nodes_share_results(project, comprehend):
    project.dataset("d.files", file_type="others")
    project.dataset("d.out", file_type="others")
    project.upload("d.files", "a.pdf", text_pdf(["Ada paid."]))
    project.upload("d.files", "b.txt", "Acme paid.")
    for name, entity in [("a.pdf", "Ada"), ("b.txt", "Acme")] * 2:
        assert [item["text"] for item in project("ai", "entities", "d.files", name, "--json").json] == [entity]
    extraction = project("ai", "extract", "d.files", "a.pdf", "-o", "granularity=LINE,WORD").json
    assert [word["text"] for word in extraction["words"]] == ["Ada", "paid."]
    report = results(project, "a.pdf")
    assert (report["extraction"], report["general_entities"][0]["text"]) == (extraction, "Ada")

    ends = {"source": "d.files", "target": "d.out", "include": "*.pdf"}
    nodes = [
        {"name": "a", "type": "textract", **ends},
        {"name": "b", "type": "comprehend", **ends, "include": "*.txt"},
        {"name": "c", "type": "bda", **ends, "configuration": {"document": {"granularity": ["LINE", "WORD"]}}},
    ]
    project.workflow("w", *nodes, max_parallel_nodes=1)
    properties = project.run("w")["properties"]
    assert [(properties[f"{n}.files_processed"], properties[f"{n}.service_calls"]) for n in "abc"] == [("1", "0")] * 3
    assert len(comprehend.calls) == 2


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (("extract", "a.png", "-o", "extractive=LOGOS"), 2, "the aws backend does"),
        (("extract", "a.png", "-o", "extractiv=LOGOS"), 2, "did you mean 'extractive'"),
        (("extract", "a.png", "--modality", "audio"), 2, "read as image or document"),
        (("extract", "b.pdf"), 1, "b.pdf: not a PDF"),
        (("entities", "a.png", "--recognizer", "medicl"), 2, "did you mean 'medical'"),
        (("entities", "c.bin"), 2, "c.bin is none of them"),
    ],
)
def test_a_wrong_call_says_why(project, arguments, code, message):
    project.dataset("d.files", file_type="others")
    project.upload("d.files", arguments[1], png(sign("a")) if arguments[1] == "a.png" else b"%PDF-1.4")
    assert message in project("ai", arguments[0], "d.files", *arguments[1:], code=code).text


def test_check_reports_idle_keys_and_taken_names(project):
    project.dataset("d.table", {"id": "integer"}, enable_ai_services=True)
    assert "enable_ai_services: has no effect" in project("check").text
    project.dataset("d.files", file_type="pdf", enable_ai_services=True)
    project.dataset("d.files_ai", file_type="txt")
    assert "needs the name 'd.files_ai'" in project("check", code=2).text


def test_only_the_result_datasets_depend_on_the_analysis(project):
    project.dataset("d.files", file_type="pdf", enable_ai_services=True)
    assert project("describe", "d.files", "--json").json["dependents"] == []
    assert project("describe", "d.files_ai", "--json").json["dependents"] == ["workflow analyse.d.files"]
