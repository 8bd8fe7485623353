import re

import pytest

from amorphic_dagster.examples.text_pdf import text_pdf
from amorphic_dagster_tests.model_server import Http, completion
from amorphic_dagster_tests.nodes.documents.readers import run, scanned

FACTS = [f"fact{number}" for number in range(60)]
LONG = "\n\n".join(f"{'Some filler. ' * 20}Here is {fact}." for fact in FACTS)


def keep_the_facts(asked):
    return " ".join(re.findall(r"fact\d+", asked.text))


def define(project, file_type="txt", **settings):
    project.dataset("d.texts", file_type=file_type)
    project.dataset("d.summaries", file_type="txt")
    project.workflow(
        "flow", {"name": "node", "type": "summarization", "source": "d.texts", "target": "d.summaries", **settings}
    )


def test_a_retry_asks_only_for_the_part_that_failed_and_nothing_is_cut_off(project, model):
    define(project, chunk_bytes=1000, concurrency=1, prompt="Be brief.")
    project.upload("d.texts", "long.txt", LONG)
    model.answer = lambda asked: completion("fact", "length") if "fact59" in asked.text else keep_the_facts(asked)
    assert "cut short" in run(project, code=1)["said"]
    assert project.contents("d.summaries") == []
    first = model.taken()
    assert all("Be brief." in asked.instructions and "filler" not in asked.instructions for asked in first)

    model.answer = keep_the_facts
    run(project, "--retry-failed")
    assert project.contents("d.summaries") == [("long.txt-summary.txt", " ".join(FACTS) + "\n")]
    assert [asked.text for asked in model.taken() if "filler" in asked.text] == [first[-1].text]


def test_parts_shrink_to_fit_the_context_and_long_summaries_still_end(project, model):
    define(project)
    project.upload("d.texts", "long.txt", LONG)
    too_long = Http(400, "This model's maximum context length is 512 tokens")
    model.answer = lambda asked: too_long if len(asked.text) > 2000 else keep_the_facts(asked)
    run(project)
    assert project.contents("d.summaries")[0][1].split() == FACTS

    define(project, chunk_bytes=1000, mode="all")
    model.answer = lambda asked: asked.text
    run(project)
    assert re.findall(r"fact\d+", project.contents("d.summaries")[0][1]) == FACTS


def test_pdfs_are_read_to_the_last_page_and_bad_ones_fail_alone(project, model):
    define(project, "pdf")
    project.upload("d.texts", "report.pdf", text_pdf(["fact1"], [], ["fact2"]))
    project.upload("d.texts", "blank.pdf", text_pdf([]))
    project.upload("d.texts", "broken.pdf", b"%PDF-1.4\nnothing\n%%EOF\n")
    assert project("plan", "flow").text and not model.requests
    model.answer = keep_the_facts
    said = run(project, code=1)["said"]
    assert "blank.pdf: the PDF holds no text" in said and "broken.pdf: not a PDF" in said
    assert project.contents("d.summaries") == [("report.pdf-summary.txt", "fact1 fact2\n")]


def test_a_scan_is_read(project, model):
    pytest.importorskip("rapidocr", reason="the ocr extra is not installed")
    define(project, "pdf")
    project.upload("d.texts", "scan.pdf", scanned(["The harbour closes in winter"]))
    model.answer = lambda asked: asked.text
    run(project)
    assert "harbour closes in winter" in project.contents("d.summaries")[0][1]
