import pytest

from amorphic_dagster.errors import BadFile
from amorphic_dagster.services.medical_comprehend import CATEGORIES, PHI
from amorphic_dagster.services.medical_comprehend.aws import AwsMedicalComprehend
from amorphic_dagster.services.medical_comprehend.local import LocalMedicalComprehend
from amorphic_dagster.spec.loader import load_project
from amorphic_dagster.testing import FakeMedicalComprehend
from amorphic_dagster_tests.services.text_stubs import found, needs_models, remembering_call, stubbed

NOTE = "🩺 John Smith denies fever.\r\nHe takes metformin 500 mg."


def detect_phi(Text):
    return {"Entities": found(Text, "John Smith", Category=PHI, Type="NAME"), "ModelVersion": "1"}


def detect_entities(Text):
    drugs = found(Text, "metformin", Category="MEDICATION", Type="GENERIC_NAME")
    for drug, dose in zip(drugs, found(Text, "500 mg", Type="DOSAGE"), strict=True):
        drug["Attributes"] = [dose]
    fevers = found(Text, "fever", Category="MEDICAL_CONDITION", Type="DX_NAME", Traits=[{"Name": "NEGATION"}])
    loose = [{"Type": "MEDICATION", "Attribute": dose} for dose in found(Text, "7 ml", Type="DOSAGE")]
    entities = detect_phi(Text)["Entities"] + drugs + fevers
    page = {"PaginationToken": "more"} if len(entities) > 300 else {}
    return {"Entities": entities[:300], "UnmappedAttributes": loose, "ModelVersion": "1", **page}


@pytest.fixture
def aws(project):
    return stubbed(AwsMedicalComprehend, project, detect_entities_v2=detect_entities, detect_phi=detect_phi)


@pytest.fixture
def local(project):
    return LocalMedicalComprehend(load_project(project.root))


@pytest.fixture
def fake():
    return FakeMedicalComprehend(["metformin"], ["fever"], ["John Smith"], negated=["fever"])


@pytest.mark.parametrize("backend", [pytest.param("local", marks=needs_models), "aws", "fake"])
def test_every_backend_answers_in_one_shape(request, backend):
    answers = request.getfixturevalue(backend).analyze(NOTE, list(CATEGORIES))
    assert {feature: [(item["text"], item["traits"]) for item in items] for feature, items in answers.items()} == {
        "Medications": [("metformin", [])],
        "MedicalConditions": [("fever", ["NEGATION"])],
        "PersonalHealthInformation": [("John Smith", [])],
        "MedicalEntities": [("John Smith", []), ("fever", ["NEGATION"]), ("metformin", [])],
    }
    for item in answers["MedicalEntities"]:
        assert NOTE[item["begin_offset"] : item["end_offset"]] == item["text"]
        assert item.keys() >= {"category", "type", "confidence", "attributes"}


@pytest.mark.parametrize("backend", ["local", "aws"])
def test_a_note_in_another_language_fails(request, backend):
    with pytest.raises(BadFile, match="only English"):
        request.getfixturevalue(backend).analyze("Der Patient hat keine Schmerzen.", ["MedicalConditions"])


def test_a_reply_that_is_cut_short_is_asked_for_again_in_parts(aws):
    text = "\n\n".join([NOTE] * 400) + " Give 7 ml."
    *drugs, loose = aws.analyze(text, ["Medications"])["Medications"]
    assert len({drug["begin_offset"] for drug in drugs}) == 400
    assert {(drug["text"], drug["attributes"][0]["text"]) for drug in drugs} == {("metformin", "500 mg")}
    assert (loose["type"], loose["text"]) == ("DOSAGE", "7 ml")


def test_health_information_alone_takes_the_cheaper_call_or_none(aws):
    call = remembering_call()
    aws.analyze(NOTE, ["Medications"], call)
    kept = aws.analyze(NOTE, ["PersonalHealthInformation"], call)
    assert aws.analyze(NOTE, ["PersonalHealthInformation"], remembering_call()) == kept
    assert aws.client.operations() == ["detect_entities_v2", "detect_phi"]


@needs_models
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Denies chest pain, fever or nausea but has a cough.", "-chest pain, -fever, -nausea, cough"),
        ("No fever. Asthma since May.\nNo rash\nMigraine", "-fever, Asthma, -rash, Migraine"),
        ("He denies\r\nchest pain.", "-chest pain"),
        ("Pneumonia was ruled out. No change in his asthma.", "-Pneumonia, asthma"),
        ("Denies:\n- nausea\n- vomiting\nHypertension is stable.", "-nausea, -vomiting, Hypertension"),
        ("Fever: no, cough: yes", "-Fever, cough"),
        ("She does not take aspirin for her migraine.", "migraine"),
        ("She does not have any history of asthma.", "-asthma"),
        ("There is no evidence for pneumonia, and he has COPD.", "-pneumonia, COPD"),
        ("Her goals and her parents' insights were noted. She uses hearing aids.", ""),
    ],
)
def test_local_conditions_and_their_negation(local, text, expected):
    conditions = local.analyze(text, ["MedicalConditions"])["MedicalConditions"]
    assert ", ".join("-" * ("NEGATION" in item["traits"]) + item["text"] for item in conditions) == expected


@needs_models
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Takes metformin 500 mg PO twice daily.", {"metformin": ["500 mg", "PO", "twice daily"]}),
        ("Takes aspirin and 2.5 mg of Lipitor.", {"aspirin": [], "Lipitor": ["2.5 mg"]}),
        ("Takes aspirin 81 mg warfarin 5 mg", {"aspirin": ["81 mg"], "warfarin": ["5 mg"]}),
        ("Takes aspirin and Zorblax 5 mg daily.", {"aspirin": []}),
        ("Takes metformin five hundred milligrams.", {"metformin": ["five hundred milligrams"]}),
        ("Takes insulin; glucose 180 mg/dL.", {"insulin": []}),
        ("Allergic to penicillin, so takes doxycycline.", {"doxycycline": []}),
    ],
)
def test_local_medications_and_their_dosing(local, text, expected):
    drugs = local.analyze(text, ["Medications"])["Medications"]
    assert {drug["text"]: [item["text"] for item in drug["attributes"]] for drug in drugs} == expected


@needs_models
def test_local_health_information_is_no_drug_and_no_measurement(local):
    text = "Patient: Mary Jones, MRN 4456712, seen 03/04/2024. BP 120/80, 72, 98.6. She takes Lipitor."
    items = local.analyze(text, ["PersonalHealthInformation"])["PersonalHealthInformation"]
    expected = [("NAME", "Mary Jones"), ("ID", "4456712"), ("DATE", "03/04/2024")]
    assert [(item["type"], item["text"]) for item in items] == expected
