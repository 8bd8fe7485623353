import csv
import json

import pytest

from amorphic_dagster.examples.text_pdf import text_pdf
from amorphic_dagster.services.textract import arabic
from amorphic_dagster_tests.services.textract.documents import (
    ALL,
    CORRUPT,
    ENCRYPTED,
    at,
    drawn_pdf,
    oversized,
    table,
)

READ = {"name": "read", "type": "textract", "source": "d.scans", "target": "d.out", "features": list(ALL)}


@pytest.fixture
def project(project):
    project.dataset("d.scans", file_type="others")
    project.dataset("d.out", file_type="others")
    project.workflow("w", READ)
    return project


def test_outputs_have_their_names_can_be_queried_and_hold_no_formula(project):
    rows = [["Item", "Note", "Change"], ["=1+1", "@SUM A1", "-4.50"], ["-2+3", "+cmd", "-"]]
    project.upload("d.scans", "a.pdf", drawn_pdf(at(60, 780, "Name: Ann Lee") + table(rows) + table(rows, top=500)))
    project.run("w")
    made = dict(project.contents("d.out"))
    assert list(made) == ["a.pdf-forms.json", "a.pdf-table-1.csv", "a.pdf-table-2.csv", "a.pdf-text.txt"]
    assert list(csv.reader(made["a.pdf-table-1.csv"].splitlines()))[1:] == [
        ["'=1+1", "'@SUM A1", "-4.50"],
        ["'-2+3", "'+cmd", "-"],
    ]
    assert list(json.loads(made["a.pdf-forms.json"])[0]) == ["page", "key", "value", "box", "confidence"]
    assert project.rows("select source_file, page, key, value from d.out__form_fields") == [
        ("a.pdf", 1, "Name:", "Ann Lee")
    ]
    second_row = "select text from d.out__table_cells where table_number = 2 and row_number = 2 order by column_number"
    assert project.column(second_row) == rows[1]


def test_among_twenty_files_the_bad_ones_fail_alone_and_nothing_is_read_twice(project):
    good = {f"{number}.pdf": text_pdf([f"letter {number}"]) for number in range(17)}
    for name, content in (good | {"cut.pdf": CORRUPT, "locked.pdf": ENCRYPTED, "huge.png": oversized()}).items():
        project.write(f"incoming/{name}", content)
    project("upload", "d.scans", project.root / "incoming")
    first = project.run("w", code=1)["properties"]
    assert (first["read.files_processed"], first["read.files_failed"]) == ("17", "3")
    for reason in (
        "cut.pdf: not a PDF that can be",
        "locked.pdf: the PDF is encrypted",
        "huge.png: the image is too large",
    ):
        assert reason in first["error"]
    assert project.run("w")["properties"]["read.service_calls"] == "0"
    project.upload("d.scans", "copy.pdf", good["3.pdf"])
    assert project.run("w")["properties"]["read.service_calls"] == "0"
    assert dict(project.contents("d.out"))["copy.pdf-text.txt"] == "letter 3\n"


def test_a_plan_prices_the_pages_and_text_comes_free_with_the_rest(project):
    project.settings(services={"textract": "aws"})
    project.upload("d.scans", "a.pdf", text_pdf(*[["page"]] * 20))
    said = project("plan", "w").out
    assert "20 pages" in said
    assert "$1.30" in said


@pytest.mark.parametrize(("backend", "advice"), [("local", "tesseract-ocr-ara"), ("aws", "the local backend does")])
def test_arabic_is_refused_where_it_cannot_be_read(project, monkeypatch, backend, advice):
    monkeypatch.setattr(arabic, "arabic_is_installed", lambda: False)
    project.settings(services={"textract": backend})
    project.workflow("w", READ | {"language": "Arabic"})
    assert advice in project("check", code=2).text
