from datetime import UTC, datetime

import pytest

from amorphic_dagster.examples.text_pdf import text_pdf

READ = {"name": "read", "type": "textract", "source": "d.pdfs", "target": "d.text", "features": ["Text"]}
CORRUPT = b"%PDF-1.4 and nothing more"


@pytest.fixture
def project(project):
    project.dataset("d.pdfs", file_type="pdf")
    project.dataset("d.text", file_type="txt")
    project.workflow("w", READ)
    project.upload("d.pdfs", "a.pdf", text_pdf(["alpha"]))
    return project


def work(project, *options, code=0):
    """Files processed and service calls made."""
    properties = project.run("w", *options, code=code)["properties"]
    return tuple(
        int(value) for name, value in properties.items() if name.endswith(("files_processed", "service_calls"))
    )


def test_only_new_files_are_read_and_equal_bytes_are_paid_for_once(project):
    assert work(project) == (1, 1)
    assert work(project) == (0, 0)
    for name in ("b.pdf", "c.pdf"):
        project.upload("d.pdfs", name, text_pdf(["Café (1)", "two"], [], ["three"]))
    project.upload("d.pdfs", "copy.pdf", text_pdf(["alpha"]))
    assert work(project) == (3, 1)
    assert project.contents("d.text")[:2] == [
        ("a.pdf-text.txt", "alpha\n"),
        ("b.pdf-text.txt", "Café (1)\ntwo\n\n\nthree\n"),
    ]


@pytest.mark.parametrize(
    ("correction", "expected"), [(text_pdf(["beta"]), [("a.pdf-text.txt", "beta\n")]), (CORRUPT, [])]
)
def test_a_correction_retires_what_was_made_from_the_old_file(project, correction, expected):
    project.run("w")
    project.upload("d.pdfs", "a.pdf", correction, "--replace")
    project.run("w", code=0 if expected else 1)
    assert project.contents("d.text") == expected


def test_a_reload_retires_the_outputs_of_files_that_it_drops(project):
    project.dataset("d.pdfs", file_type="pdf", update="reload")
    project.run("w")
    project.upload("d.pdfs", "b.pdf", text_pdf(["beta"]))
    project.run("w")
    assert project.contents("d.text") == [("b.pdf-text.txt", "beta\n")]


def test_a_corrupt_file_fails_one_run_and_takes_both_kinds_of_edge(project):
    after = [{"name": name, "type": "end_node"} for name in ("good", "bad")]
    project.workflow("w", READ, *after, graph={"read": {"success": ["good"], "failure": ["bad"]}})
    project.upload("d.pdfs", "broken.pdf", CORRUPT)
    run = project.run("w", code=1)
    assert run["nodes"] == {"read": "failure", "good": "success", "bad": "success"}
    assert "broken.pdf" in run["properties"]["error"]
    assert work(project) == (0, 0)
    assert project.run("w", "--retry-failed", code=1)["nodes"]["good"] == "skipped"
    project.upload("d.pdfs", "broken.pdf", text_pdf(["mended"]), "--replace")
    assert work(project) == (1, 1)


def test_mode_all_takes_every_file_and_changes_nothing_that_is_the_same(project):
    project.workflow("w", {**READ, "mode": "all"})
    project.run("w")
    before = project.files("d.text", "--all")
    assert (work(project), project.files("d.text", "--all")) == ((1, 0), before)


@pytest.mark.parametrize(
    "choice",
    [{"mode": "selected", "files": ["B.PDF"]}, {"mode": "time_based", "from_time": "${since}"}, {"include": "b*.pdf"}],
)
def test_files_that_are_not_chosen_wait_for_a_later_run(project, choice):
    since = datetime.now(UTC).isoformat()
    project.upload("d.pdfs", "B.PDF", text_pdf(["beta"]))
    project.workflow("w", READ | choice)
    project.run("w", "-p", f"since={since}")
    assert project.contents("d.text") == [("B.PDF-text.txt", "beta\n")]
    project.workflow("w", READ)
    assert work(project) == (1, 1)


def test_selecting_a_file_that_does_not_exist_fails(project):
    project.workflow("w", {**READ, "mode": "selected", "files": ["nope.pdf"]})
    assert "nope.pdf" in project.run("w", code=1)["properties"]["error"]


@pytest.mark.parametrize(("extra", "expected"), [({"id": "read"}, (0, 0)), ({}, (1, 0))])
def test_a_renamed_node_doubles_nothing(project, extra, expected):
    project.run("w")
    project.workflow("w", {**READ, "name": "renamed", **extra})
    assert (work(project), len(project.contents("d.text"))) == (expected, 1)


def test_a_real_document_gives_its_text(project, public_data):
    project("upload", "d.pdfs", public_data / "textract-textractor/textractor-multipage-doc.pdf")
    project.run("w")
    assert "Page (2)" in dict(project.contents("d.text"))["textractor-multipage-doc.pdf-text.txt"]


def test_an_output_that_cannot_be_scanned_yet_is_made_by_the_next_run_for_free(project):
    project.settings(scanner={"socket": str(project.root / "no.sock")})
    project.dataset("d.text", file_type="txt", enable_malware_detection=True)
    assert "cannot take a.pdf-text.txt yet" in project.run("w", code=1)["properties"]["error"]
    assert project.files("d.text") == []
    project.dataset("d.text", file_type="txt")
    assert work(project) == (1, 0)
