"""A node's `retries`."""

from collections import Counter

import dagster as dg
import pytest

from amorphic_dagster import build_definitions
from amorphic_dagster.errors import BadFile, TransientError
from amorphic_dagster.services.textract.fake import fake_page

FLAKY = """
from pathlib import Path
with Path('tries').open('a') as tries:
    tries.write('x')
raise SystemExit(len(Path('tries').read_text()) < 3)
"""


@pytest.mark.parametrize(("own", "parent_s", "tries", "code"), [(1, 0, 2, 1), (5, 0, 3, 0), (0, 2, 3, 0)])
def test_a_node_is_tried_until_it_succeeds_or_has_no_retry_left(project, own, parent_s, tries, code):
    project.python_job("flaky", "")
    project.write("jobs/flaky.py", FLAKY)
    node = {"name": "n", "resource": "flaky", "retry_delay_seconds": 0}
    project.workflow("inner", node | {"type": "etl_job", "retries": own})
    project.workflow("outer", node | {"type": "workflow", "resource": "inner", "retries": parent_s})
    project.run("outer", code=code)
    assert len((project.root / "tries").read_text()) == tries
    assert f"(after {tries} attempts)" in project("logs", "outer", "n/n").out


class Moody:
    engine = "moody"

    def __init__(self):
        self.calls = Counter()

    def analyze(self, call, features, language):
        self.calls[text := call.path.read_text().split()[-1]] += 1
        if text == "corrupt":
            raise BadFile("it is corrupt")
        if text == "throttled" and self.calls[text] == 1:
            raise TransientError("slow down")
        return {"pages": [fake_page([text])]}


def test_a_retry_takes_only_the_files_worth_it_and_does_not_hide_a_bad_one(project):
    project.dataset("docs.pdf", file_type="pdf")
    project.dataset("docs.text", file_type="txt")
    node = {"name": "ocr", "type": "textract", "source": "docs.pdf", "target": "docs.text"}
    project.workflow("w", node | {"retries": 3, "retry_delay_seconds": 0})
    for text in ("fine", "throttled", "corrupt"):
        project.upload("docs.pdf", f"{text}.pdf", f"%PDF-1.4 {text}")
    service = Moody()
    job = build_definitions(project.root, {"textract": service}).resolve_job_def("w")
    result = job.execute_in_process(raise_on_error=False)
    assert service.calls == {"fine": 1, "throttled": 2, "corrupt": 1}
    assert not result.success
    output = next(event for event in result.all_events if event.event_type == dg.DagsterEventType.STEP_OUTPUT)
    shown = {name: value.value for name, value in output.step_output_data.metadata.items()}
    assert (shown["status"], shown["ocr.files_processed"], shown["ocr.files_failed"]) == ("partial", "2", "1")
    assert "corrupt.pdf: it is corrupt" in shown["message"]
