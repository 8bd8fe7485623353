import time

import pytest

from amorphic_dagster import build_definitions
from amorphic_dagster.errors import SetupError, TransientError
from amorphic_dagster.examples.text_pdf import text_pdf
from amorphic_dagster.lake.ledger import progress
from amorphic_dagster.services.textract.fake import fake_page
from amorphic_dagster_tests.defs.daemon import Daemon

TABLE = {"id": "integer"}


def test_a_reload_waits_for_its_marker(project, instance):
    project.dataset("d.t", TABLE, update="reload")
    project.upload("d.t", "old.csv", "id\n9\n")
    daemon = Daemon(project, instance)
    for name, content in (("a.csv", "id\n1\n"), ("b.csv", "id\n2\n"), ("_SUCCESS", "")):
        assert project.column("from d.t") == [9]
        project.drop("d.t", name, content)
        daemon.runs("landing_zones")
    assert project.column("from d.t") == [1, 2]


def test_uploads_become_materializations_partitions_and_checks(project, instance):
    project.dataset("d.t", {"id": "integer", "country": "varchar"}, partition_keys=["country"])
    project.upload("d.t", "a.csv", "id,country\n1,DE\n2,FR\n3,\n")
    project.upload("d.t", "bad.csv", "id,country\nx,DE\n", code=1)
    daemon = Daemon(project, instance)
    *materializations, check = daemon.tick("lake_commits").asset_events
    assert (
        [event.partition for event in materializations]
        == instance.get_dynamic_partitions("d__t")
        == ["(null)", "DE", "FR"]
    )
    assert "preview" in materializations[0].metadata
    assert (check.passed, "bad.csv" in check.description) == (False, True)
    assert not daemon.tick("lake_commits").asset_events
    project.upload("d.t", "bad.csv", "id,country\n4,DE\n")
    assert daemon.tick("lake_commits").asset_events[-1].passed


class ScriptedTextract:
    engine = "scripted"

    def __init__(self, *errors):
        self.errors, self.calls = list(errors), 0

    def analyze(self, call, features, language):
        self.calls += 1
        if self.errors:
            raise self.errors.pop(0)
        return {"pages": [fake_page(["text"])]}


@pytest.fixture
def documents(project):
    project.dataset("d.pdfs", file_type="pdf")
    project.dataset("d.text", file_type="txt")
    project.workflow("w", {"name": "read", "type": "textract", "source": "d.pdfs", "target": "d.text"})
    project.upload("d.pdfs", "a.pdf", text_pdf(["alpha"]))
    return project


@pytest.mark.parametrize(("failures", "calls", "outputs"), [(2, 3, 1), (99, progress.MOST_ATTEMPTS, 0)])
def test_a_transient_failure_is_retried_with_bounded_backoff(
    documents, instance, monkeypatch, failures, calls, outputs
):
    service = ScriptedTextract(*[TransientError("throttled")] * failures)
    daemon = Daemon(documents, instance, textract=service)
    assert not daemon.defs.resolve_job_def("w").execute_in_process(instance=instance, raise_on_error=False).success
    assert daemon.runs("transient_failures") == []
    for hours in range(1, 9):
        monkeypatch.setattr(
            progress, "time", type("Clock", (), {"time": lambda hours=hours: time.time() + 3600 * hours})
        )
        daemon.runs("transient_failures")
    assert (service.calls, len(documents.files("d.text"))) == (calls, outputs)


def test_a_set_up_error_stops_the_node_and_marks_no_file(documents, instance):
    for number in range(30):
        documents.write(f"more/{number}.pdf", text_pdf([str(number)]))
    documents("upload", "d.pdfs", documents.root / "more")
    service = ScriptedTextract(*[SetupError("no credentials")] * 99)
    job = build_definitions(documents.root, {"textract": service}).resolve_job_def("w")
    assert not job.execute_in_process(instance=instance, raise_on_error=False).success
    assert service.calls < 10
    assert documents.run("w")["properties"]["read.files_processed"] == "31"
