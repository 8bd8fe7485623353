import json
import warnings

import pytest
from fhir.resources.R4B import get_fhir_model_class

from amorphic_dagster.errors import BadFile
from amorphic_dagster.services.health_stores import PassedOver
from amorphic_dagster.services.health_stores.dicom import read_instance
from amorphic_dagster.services.health_stores.fhir_rules import check_resource
from amorphic_dagster.services.health_stores.imaging_resources import patient_ndjson
from amorphic_dagster.services.health_stores.studies import Member, patient_of
from amorphic_dagster_tests.health.samples import PYDICOM_DATA, dicom, incoming, said, upload_all


def valid(text):
    """fhir.resources has no part in the product. Its R4B has the same Patient and ImagingStudy as R4."""
    resources = [json.loads(line) for line in text.split("\n")[:-1]]
    for resource in resources:
        get_fhir_model_class(resource["resourceType"]).model_validate(resource)
        check_resource(resource)
    return resources


def converted(folder, content, **dataset):
    members = [Member("v", 1, "a.dcm", read_instance(incoming(folder, "a.dcm", content, **dataset)))]
    return valid(patient_ndjson(patient_of(members), members).decode())


@pytest.fixture
def clinic(project):
    project.dataset("h.scans", file_type="others")
    project.dataset("h.fhir", file_type="others", id="out-1")
    arguments = {"outputDatasetId": "out-1"}
    project.define("schedules", "convert", job_type="Health Image Data Conversion", run="h.scans", arguments=arguments)
    return project


def studies(project):
    """For each patient, the last parts of the UIDs of each study's instances."""
    return sorted(
        [[each["uid"].rpartition(".")[2] for s in study["series"] for each in s["instance"]] for study in found[1:]]
        for found in (valid(text) for _, text in project.contents("h.fhir"))
    )


def test_every_sample_of_pydicom_converts_or_is_refused_with_a_reason(tmp_path, caplog):
    paths = [path for kind in ("test", "charset") for path in (PYDICOM_DATA / f"{kind}_files").rglob("*")]
    refused, taken = {}, 0
    with warnings.catch_warnings(action="error"):
        for path in (path for path in paths if path.is_file()):
            try:
                taken += len(converted(tmp_path, path.read_bytes())) == 2
            except (BadFile, PassedOver) as error:
                refused[path.name] = str(error) or "passed over"
    assert taken > 140
    assert "cut short" in refused["MR_truncated.dcm"]
    assert "cut short" in refused["rtplan_truncated.dcm"]
    assert "not a DICOM file" in refused["README.txt"]
    assert refused["DICOMDIR"] == "passed over"
    assert not {"CT_small.dcm", "ExplVR_LitEndNoMeta.dcm", "image_dfl.dcm", "JPEG2000.dcm"} & refused.keys()
    assert not caplog.records


@pytest.mark.parametrize("name", ["CT_small.dcm", "JPEG2000.dcm", "image_dfl.dcm", "rtplan.dcm"])
def test_a_file_that_is_cut_short_is_refused(tmp_path, name):
    whole = (PYDICOM_DATA / "test_files" / name).read_bytes()
    for length in (0, 100, len(whole) // 2, len(whole) - 201):
        with pytest.raises(BadFile):
            converted(tmp_path, whole[:length])


def test_a_name_keeps_its_scripts(tmp_path):
    patient, _ = converted(tmp_path, (PYDICOM_DATA / "charset_files/chrH31.dcm").read_bytes())
    assert [(name["family"], *name["given"]) for name in patient["name"]] == [
        ("Yamada", "Tarou"),
        ("山田", "太郎"),
        ("やまだ", "たろう"),
    ]


def test_text_with_no_character_set_is_read_as_the_dataset_says(tmp_path):
    assert converted(tmp_path, dicom(PatientName="Müller".encode()))[0]["name"] == [{"family": "Müller"}]
    latin = dicom(PatientName="Müller".encode("latin-1"))
    assert converted(tmp_path, latin, encoding="latin-1")[0]["name"] == [{"family": "Müller"}]
    with pytest.raises(BadFile, match="`encoding`"):
        converted(tmp_path, latin)


@pytest.mark.parametrize(
    ("attributes", "zone", "started"),
    [
        ({"StudyTime": "101530"}, None, "2024-03-31"),
        ({"StudyTime": "101530.25", "TimezoneOffsetFromUTC": "-0500"}, "UTC", "2024-03-31T10:15:30.25-05:00"),
        ({"StudyTime": "10"}, "Europe/Berlin", "2024-03-31T10:00:00+02:00"),
        ({"StudyTime": "0230"}, "Europe/Berlin", "2024-03-31"),
        ({"StudyDate": "202403", "StudyTime": "10"}, "UTC", "2024-03"),
        ({"StudyDate": "20240000"}, None, "2024"),
        ({"StudyDate": "1997.04.24"}, None, "1997-04-24"),
        ({"StudyDate": "00000000"}, None, None),
    ],
)
def test_a_time_says_no_more_than_is_known(tmp_path, attributes, zone, started):
    _, study = converted(tmp_path, dicom(**{"StudyDate": "20240331"} | attributes), timezone=zone)
    assert study.get("started") == started


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({"SeriesInstanceUID": "1." + "2" * 63}, "SeriesInstanceUID has 65 characters"),
        ({"SOPInstanceUID": "1.2_3"}, "SOPInstanceUID has characters"),
        ({"StudyInstanceUID": None}, "no StudyInstanceUID"),
        ({"PatientBirthDate": "19700230"}, "PatientBirthDate is not a date"),
        ({"SpecificCharacterSet": "ISO_IR 192", "PatientName": b"M\xfcller"}, "SpecificCharacterSet"),
    ],
)
def test_what_fhir_cannot_hold_is_refused(tmp_path, attributes, reason):
    with pytest.raises(BadFile, match=reason):
        converted(tmp_path, dicom(**attributes))


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ({}, {"PatientName": "QUILL^ADA^^"}, True),
        ({}, {"PatientName": "Other^Bo"}, False),
        ({}, {"PatientBirthDate": "19800101"}, False),
        ({"IssuerOfPatientID": "A"}, {"IssuerOfPatientID": "B"}, False),
        ({"IssuerOfPatientID": "A"}, {}, False),
        ({"IssuerOfPatientID": "A"}, {"IssuerOfPatientID": "A", "PatientName": "Married^Ada"}, True),
        ({"PatientID": ""}, {"PatientID": ""}, False),
    ],
)
def test_who_is_one_patient(tmp_path, one, other, same):
    first, second = (converted(tmp_path, dicom(study=n, **given))[0] for n, given in enumerate((one, other)))
    assert (first["id"] == second["id"]) == same


def test_a_study_over_several_runs_follows_resends_corrections_and_deletions(clinic):
    upload_all(clinic, "h.scans", {"a.dcm": dicom(1), "b.dcm": dicom(2), "c.dcm": dicom(3)})
    clinic.run("convert")
    clinic("delete", "h.scans", "a.dcm", "--permanent", "--yes")  # what was made from it stays
    upload_all(clinic, "h.scans", {"b again.dcm": dicom(2), "d.dcm": dicom(4, series=2), "e.dcm": dicom(5, study=2)})
    clinic.run("convert")
    assert studies(clinic) == [[["1", "2", "3", "4"], ["5"]]]

    before = clinic.files("h.fhir")
    assert clinic.run("convert", "-a", "selectFiles=all")["properties"]["convert.files_processed"] == "5"
    assert clinic.files("h.fhir") == before

    corrected = {"b.dcm": dicom(6, study=3, PatientID="other"), "c.dcm": dicom(7, study=3, PatientID="other")}
    upload_all(clinic, "h.scans", corrected, "--replace")
    clinic.run("convert")
    assert studies(clinic) == [[["1", "2", "4"], ["5"]], [["6", "7"]]]

    clinic("delete", "h.scans", "c.dcm", "--with-derived", "--yes")
    clinic.run("convert")
    assert [["6"]] in studies(clinic)


def test_a_study_whose_output_was_deleted_is_whole_when_it_next_grows(clinic):
    clinic.upload("h.scans", "a.dcm", dicom(1))
    clinic.run("convert")
    clinic("delete", "h.fhir", clinic.files("h.fhir")[0]["name"], "--yes")
    clinic.upload("h.scans", "b.dcm", dicom(2))
    clinic.run("convert")
    assert studies(clinic) == [[["1", "2"]]]


def test_files_that_disagree_are_refused_until_they_are_put_right(clinic):
    files = {"a.dcm": dicom(1), "b.dcm": dicom(2, PatientID="MRN-88"), "c.dcm": dicom(3, study=2), "junk": b"junk"}
    upload_all(clinic, "h.scans", files)
    text = said(clinic, "convert", code=1)
    assert "differ in PatientID" in text
    assert "junk: it is not a DICOM file" in text
    assert "MRN" not in text
    assert studies(clinic) == [[["3"]]]

    clinic.upload("h.scans", "b.dcm", dicom(2, PatientBirthDate=""), "--replace")
    clinic.upload("h.scans", "d.dcm", dicom(3, study=9))
    assert "d.dcm: c.dcm has the same SOPInstanceUID" in said(clinic, "convert", code=1)
    assert studies(clinic) == [[["1", "2"], ["3"]]]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, "needs `arguments: {outputDatasetId"),
        ({"outputDatasetId": "h.nope"}, "'h.nope' is not a dataset"),
        ({"outputDatasetId": "h.scans"}, "both the source and the target"),
        ({"outputDatasetId": "h.fhir", "selectFiles": "new"}, "latest or all"),
        ({"outputDatasetId": "h.fhir", "selectFile": "all"}, "did you mean 'selectFiles'"),
    ],
)
def test_check_names_a_wrong_argument(clinic, arguments, expected):
    clinic.define("schedules", "convert", job_type="Health Image Data Conversion", run="h.scans", arguments=arguments)
    assert expected in clinic("check", code=2).text
