import json

import pytest

from amorphic_dagster.errors import BadFile
from amorphic_dagster.services.textract.local import LocalTextract
from amorphic_dagster.testing import FakeTextract
from amorphic_dagster_tests.services.textract import documents
from amorphic_dagster_tests.services.textract.documents import ALL, at, call_on, drawn_pdf, fields, grid, table, texts
from amorphic_dagster_tests.services.textract.replies import page_blocks

ROWS = [["Item", "Boxes", "Price"], ["Tea", "2", "4.50"], ["Rice", "10", "1.20"]]
FIELDS = {"Name:": "Ann Lee"}
PDF = drawn_pdf(at(60, 800, "An order") + at(60, 770, "Name: Ann Lee") + table(ROWS))


@pytest.fixture(params=["local", "fake", "aws"])
def backend(request, stubbed):
    def open_backend(features=()):
        if request.param != "aws":
            return LocalTextract() if request.param == "local" else FakeTextract(["An order"], FIELDS, [ROWS])
        service, stubber = stubbed()
        if features:
            types = [feature.upper() for feature in features if feature != "Text"]
            stubber.add_response(
                "analyze_document" if types else "detect_document_text",
                {"Blocks": page_blocks(1, ["An order"], FIELDS, ROWS)},
                {"Document": {"Bytes": PDF}} | ({"FeatureTypes": types} if types else {}),
            )
        return service

    return open_backend


@pytest.mark.parametrize("features", [("Text",), ("Forms",), ("Tables",), ALL])
def test_every_backend_gives_what_was_asked_for_in_one_shape(backend, features, tmp_path):
    document = backend(features).analyze(call_on(tmp_path, PDF), features)
    assert document == json.loads(json.dumps(document))
    (page,) = document["pages"]
    assert (page["number"], texts(page)[0]) == (1, "An order")
    assert fields(page) == (list(FIELDS.items()) if "Forms" in features else [])
    assert [grid(found) for found in page["tables"]] == ([ROWS] if "Tables" in features else [])
    cells = [cell for found in page["tables"] for cell in found["cells"]]
    for item in (*page["lines"], *page["lines"][0]["words"], *page["form_fields"], *cells):
        left, top, right, bottom = item["box"]
        assert 0 <= left < right <= 1 and 0 <= top < bottom <= 1 and 0 < item["confidence"] <= 1


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (lambda: b"", "empty"),
        (lambda: documents.CORRUPT, "corrupt"),
        (lambda: b"neither a PDF nor a picture", "corrupt"),
        (lambda: documents.ENCRYPTED, "encrypted"),
        (documents.oversized, "too large: 20,000 by 10,001"),
    ],
)
def test_a_bad_file_is_refused_with_its_reason_before_any_call(backend, content, reason, tmp_path):
    with pytest.raises(BadFile, match=reason):
        backend().analyze(call_on(tmp_path, content()), ALL)
