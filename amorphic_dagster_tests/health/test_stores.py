import dagster as dg
import pytest

from amorphic_dagster import build_definitions
from amorphic_dagster.testing import FakeHealthStores
from amorphic_dagster_tests.health.samples import VCF, define_store, dicom, fastq, ndjson, patient, said, upload_all


def test_images_go_through_conversion_into_a_store_that_can_be_queried(project):
    define_store(project, "HealthLake")
    project.dataset("h.scans", file_type="others")
    project.define("stores", "images", type="HealthImaging", source="h.scans")
    convert = {"name": "convert", "type": "health_image_data_conversion", "source": "h.scans", "target": "h.files"}
    loads = [{"name": name, "type": "HCLS-Store", "resource": name} for name in ("store", "images")]
    graph = {"convert": {"success": ["store"]}, "store": {"success": ["images"]}}
    project.workflow("all", convert, *loads, graph=graph)
    assert project.query("from h.store") == []
    for name, instance in (("a.dcm", 1), ("b.dcm", 2), ("b again.dcm", 2)):
        project.upload("h.scans", name, dicom(instance))
        if name != "b.dcm":
            project.run("all")
    counts = "select resource_type, resource->>'numberOfInstances' from h.store order by 1"
    assert project.rows(counts) == [("ImagingStudy", "2"), ("Patient", None)]
    assert project.column("select source_file from h.images order by 1") == ["a.dcm", "b again.dcm"]
    assert project.run("store")["properties"]["import.files_processed"] == "0"  # the node's progress is the store's


def test_the_newest_version_of_a_resource_shows_whatever_the_order_of_upload(project):
    define_store(project, "healthlake")
    project.define("schedules", "nightly", job_type="HCLS-Store", run="store")
    newer = ndjson(patient("a", "2024-02-01T00:00:00Z", gender="male"), patient("b"), patient("b", gender="other"))
    older = ndjson(patient("a", "2024-02-01T00:30:00+01:00", gender="female"))
    upload_all(project, "h.files", {"1.ndjson": newer, "2.ndjson": older, "3.ndjson": ndjson(patient("c"), {})})
    assert "3.ndjson: line 2" in said(project, "nightly", code=1)
    genders = "select id, resource->>'gender' from h.store order by 1"
    assert project.rows(genders) == [("a", "male"), ("b", "other")]
    project.upload("h.files", "1.ndjson", ndjson(patient("b")), "--replace")
    project.run("nightly")
    assert project.rows(genders) == [("a", "female"), ("b", None)]


def test_variants_are_queried_and_an_index_is_passed_over(project):
    define_store(project, "Omics Variant Store", target="genes.calls")
    upload_all(project, "h.files", {"a.vcf": VCF, "a.vcf.tbi": b"\0"})
    assert "a.vcf" in project("plan", "store").out
    assert "1 index file passed over" in said(project, "store")
    found = project.rows("select sample_id, info->>'$.AF[0]', qual from genes.calls where position = 100 order by 1")
    assert found == [("S1", "0.123456789012", 29.123456789), ("S2", "0.123456789012", 29.123456789)]


def test_a_pair_is_one_read_set_however_it_arrives(project):
    define_store(project, "sequence")
    project.upload("h.files", "s_R2_001.fastq", fastq("a 2:N"))
    assert "waiting for the other file of s_R2_001.fastq" in said(project, "store")
    project.upload("h.files", "s_R1_001.fastq", fastq("a 1:N"))
    project.run("store")
    sets = "select name, paired, read_count, base_count from h.store"
    assert project.rows(sets) == [("s", True, 2, 8)]
    project.upload("h.files", "s_R2_001.fastq", fastq("a 2:N", bases="AC"), "--replace")
    project.run("store")
    assert project.rows(sets) == [("s", True, 2, 6)]


def test_a_fake_takes_the_place_of_the_service_and_dagster_sees_no_patient(project):
    define_store(project, "healthimaging")
    upload_all(project, "h.files", {"a.dcm": dicom(1), "b.dcm": dicom(2)})
    fake = FakeHealthStores(refuses=["b.dcm"])
    job = build_definitions(project.root, resources={"health_stores": fake}).resolve_job_def("store")
    with dg.DagsterInstance.ephemeral() as instance:
        result = job.execute_in_process(instance=instance, raise_on_error=False)
        events = str(instance.all_logs(result.run_id))
    assert (result.success, fake.calls) == (False, [["a.dcm", "b.dcm"]])
    assert project.rows("select patient_name, import_job from h.store") == [("Quill^Ada", "job-1")]
    assert "ASSET_MATERIALIZATION" in events
    assert "Quill" not in events
    assert "MRN-77" not in events


@pytest.mark.parametrize(
    ("folder", "fields", "expected"),
    [
        ("stores", {"type": "healthlak", "source": "h.files"}, "did you mean 'healthlake'"),
        ("stores", {"type": "variant", "source": "h.nope"}, "'h.nope' is not a dataset"),
        ("stores", {"type": "variant", "source": "h.files", "target": "h.files"}, "which is taken"),
        ("stores", {"type": "variant", "source": "h.files", "paired": False}, "`type: sequence`"),
        ("schedules", {"job_type": "HCLS-Store", "run": "stor"}, "did you mean 'store'"),
        ("workflows", {"nodes": [{"name": "n", "type": "hcls_store", "resource": "stor"}]}, "did you mean 'store'"),
    ],
)
def test_check_gives_one_error_for_one_mistake(project, folder, fields, expected):
    define_store(project, "healthlake")
    project.define(folder, "wrong", **fields)
    text = project("check", code=2).text
    assert expected in text
    assert text.count("wrong.yaml") == 1


def test_check_says_what_aws_needs(project):
    define_store(project, "healthlake")
    project.settings(services={"health_stores": "aws"})
    text = project("check", code=2).text
    assert all(key in text for key in ("store_id", "role_arn", "kms_key_id", "services.staging"))


def test_small_and_large_files_keep_their_own_rows_through_replacing_and_rebuilding(project):
    define_store(project, "Healthlake Store")
    sizes = {"a": 2, "b": 1, "large": 600, "c": 3}
    files = {f"{name}.ndjson": ndjson(*(patient(f"{name}{n}") for n in range(size))) for name, size in sizes.items()}
    upload_all(project, "h.files", files | {"bad.ndjson": ndjson({})})
    project.run("store", code=1)
    project.upload("h.files", "a.ndjson", ndjson(patient("a9")), "--replace")
    project.run("store")
    project("rebuild", "h.store")
    assert project.rows("select source_file, count(*), min(id) from h.store group by 1 order by 1") == [
        ("a.ndjson", 1, "a9"),
        ("b.ndjson", 1, "b0"),
        ("c.ndjson", 3, "c0"),
        ("large.ndjson", 600, "large0"),
    ]


def test_the_command_lists_every_refused_file(project):
    define_store(project, "healthimaging")
    upload_all(project, "h.files", {f"{number}.dcm": b"x" * number for number in range(1, 26)})
    assert project("run", "store", code=1).err.count(".dcm: it is not a DICOM file") == 25
