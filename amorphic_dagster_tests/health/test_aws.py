import gzip
import re
from pathlib import Path

import pytest

from amorphic_dagster.services.calls import ServiceCall
from amorphic_dagster.services.health_stores import Parcel
from amorphic_dagster.services.health_stores.aws import AwsHealthStores
from amorphic_dagster.services.health_stores.contents import rows_of
from amorphic_dagster.spec.loader import load_project
from amorphic_dagster_tests.health import samples
from amorphic_dagster_tests.health.aws_stand_in import ROLE, STORES, AwsStandIn
from amorphic_dagster_tests.health.samples import VCF, define_store, dicom, fastq, ndjson, patient, said, upload_all

FILES = {
    "healthlake": lambda word: ndjson(patient(word)),
    "healthimaging": lambda word: dicom(len(word), StudyDescription=word),
    "sequence": fastq,
    "variant": lambda word: VCF.replace("rs1", word),
    "annotation": lambda word: VCF.replace("rs1", word),
}


@pytest.fixture
def service(project, bucket, monkeypatch):
    project.settings(services={"health_stores": "aws", "staging": f"s3://{bucket.name}/staging"})
    return AwsStandIn(monkeypatch, bucket)


def on_aws(project, kind):
    define_store(project, kind, role_arn=ROLE, **STORES[kind])


def blames(project, folder, kind, words):
    """For a file with each word, who is blamed for it. None if it was imported."""
    on_aws(project, kind)
    loaded = load_project(project.root)
    store = loaded.stores["store"]
    files = [(samples.incoming(folder, word, FILES[kind](word)),) for word in words]
    parcels = [Parcel(f"{n:032x}", one, lambda one=one: rows_of(store, one)) for n, one in enumerate(files)]
    receipts = AwsHealthStores(loaded).submit(store, parcels, ServiceCall(Path(), "c" * 64))
    assert not any("SECRET" in receipt.get("error", "") for receipt in receipts.values())
    return [receipts[parcel.key].get("blame") for parcel in parcels]


@pytest.mark.parametrize(
    ("kind", "statuses", "expected"),
    [
        ("healthlake", "SUBMITTED QUEUED IN_PROGRESS COMPLETED", {"ok": None}),
        ("healthlake", "COMPLETED_WITH_ERRORS", {"ok": None, "REFUSE": "file", "fine": None}),
        ("healthlake", "FAILED", {"ok": "service"}),
        ("healthlake", "CANCEL_SUBMITTED CANCEL_IN_PROGRESS CANCEL_COMPLETED", {"ok": "service"}),
        ("healthlake", "CANCEL_FAILED", {"ok": "service"}),
        ("healthimaging", "SUBMITTED IN_PROGRESS COMPLETED", {"ok": None, "REFUSE": "file"}),
        ("healthimaging", "FAILED", {"ok": "service"}),
        ("sequence", "SUBMITTED IN_PROGRESS COMPLETED", {"ok": None}),
        ("sequence", "COMPLETED_WITH_FAILURES", {"ok": None, "REFUSE": "file"}),
        ("sequence", "FAILED", {"ok": "service", "REFUSE": "file"}),
        ("sequence", "CANCELLING CANCELLED", {"ok": "service"}),
        ("variant", "SUBMITTED IN_PROGRESS COMPLETED", {"ok": None}),
        ("variant", "COMPLETED_WITH_FAILURES", {"ok": None, "REFUSE": "file"}),
        ("variant", "FAILED", {"REFUSE": "file"}),
        ("variant", "CANCELLED", {"ok": "service"}),
        ("annotation", "SUBMITTED IN_PROGRESS COMPLETED", {"ok": None}),
        ("annotation", "COMPLETED_WITH_FAILURES", {"REFUSE": "file"}),
        ("annotation", "FAILED", {"REFUSE": "file"}),
        ("annotation", "CANCELLED", {"ok": "service"}),
    ],
)
def test_each_status_fails_exactly_the_files_concerned(project, service, bucket, tmp_path, kind, statuses, expected):
    service.statuses = statuses.split()
    assert blames(project, tmp_path, kind, expected) == list(expected.values())
    assert not list(bucket.objects.all())


@pytest.mark.parametrize(("kind", "status"), [("healthlake", "COMPLETED_WITH_ERRORS"), ("healthimaging", "COMPLETED")])
def test_no_file_counts_as_imported_while_a_failure_is_unexplained(project, service, tmp_path, kind, status):
    service.statuses, service.reports_nothing = [status], True
    assert blames(project, tmp_path, kind, ["ok", "REFUSE"]) == ["service", "service"]


def test_a_wrong_set_up_blames_no_file(project, service, tmp_path):
    service.state = "CREATING"
    assert blames(project, tmp_path, "healthimaging", ["ok"]) == ["setup"]
    service.statuses, service.message = ["FAILED"], "Access denied to the bucket"
    assert blames(project, tmp_path, "healthlake", ["ok"]) == ["setup"]


def test_plain_fastq_is_sent_as_gzip(project, service, tmp_path):
    blames(project, tmp_path, "sequence", ["ok"])
    assert gzip.decompress(service.sent[0][0]).decode() == fastq("ok")


@pytest.mark.parametrize(("kind", "lost"), [("healthimaging", "poll"), ("sequence", "start"), ("variant", "start")])
def test_a_retry_attaches_to_its_job_though_another_file_has_come(project, service, kind, lost):
    on_aws(project, kind)
    service.loses_answer, service.errors = lost == "start", {"get": "ThrottlingException"} if lost == "poll" else {}
    project.upload("h.files", "a", FILES[kind]("a"))
    project.run("store", code=1)
    project.upload("h.files", "bb", FILES[kind]("bb"))
    project.run("store")
    project.run("store", "--full-refresh")
    assert list(map(len, service.sent)) == [1, 1]
    assert project.rows("select distinct source_file, import_job from h.store order by 1") == list(
        zip(("a", "bb"), service.jobs, strict=True)
    )


def test_healthlake_gets_only_the_newest_and_its_words_stay_out_of_the_log(project, service):
    on_aws(project, "healthlake")
    service.statuses, service.errors = ["COMPLETED_WITH_ERRORS"], {"start": "AccessDeniedException"}
    new, old = (patient("a", f"{year}-01-01T00:00:00Z") for year in (2024, 2020))
    upload_all(project, "h.files", {"1": ndjson(new), "2": ndjson(old), "3": ndjson(patient("b"), patient("REFUSE"))})
    assert "AccessDenied" in said(project, "store", code=1)
    text = said(project, "store", code=1)
    assert "1 failed: 3: " in text
    assert "refusing 1 resource of this file (line 2)" in text
    assert "SECRET" not in text
    assert "SECRET" in Path(re.search(r"words are in (\S+)", text)[1]).read_text()
    service.statuses = ["COMPLETED"]
    project.upload("h.files", "4", ndjson(old, patient("c")))
    project.run("store")
    assert service.sent == [[ndjson(new, patient("b"), patient("REFUSE")).encode()], [ndjson(patient("c")).encode()]]
    assert project.rows("select id, source_file from h.store order by 1") == [("a", "1"), ("c", "4")]
