import json

import pytest

from amorphic_dagster.services import backends
from amorphic_dagster.services.service import Backend
from amorphic_dagster.testing import FakeComprehend, FakeMedicalComprehend, FakeTranslate

NOTE = "Café notes\r\n\r\nZoë denies fever."


@pytest.fixture
def texts(project):
    project.dataset("notes.raw", file_type="txt", encoding="cp1252")
    project.dataset("notes.out", file_type="others")
    return project


def node(kind, **fields):
    return {"name": kind, "type": kind, "source": "notes.raw", "target": "notes.out", **fields}


def test_outputs_have_their_names_and_rows_and_a_copy_or_an_empty_file_makes_no_call(texts, monkeypatch):
    fakes = {
        "translate": FakeTranslate(),
        "comprehend": FakeComprehend({"Zoë": "PERSON"}, sentiment="MIXED"),
        "medical_comprehend": FakeMedicalComprehend(conditions=["fever"], negated=["fever"]),
    }
    for name, fake in fakes.items():
        known = backends.SERVICES[name].backends
        monkeypatch.setitem(known, "local", Backend(lambda _, fake=fake: fake, known["local"].features))
    texts.workflow(
        "read",
        node("translate", target_language="German"),
        node("comprehend", features=["Entities", "Key Phrases", "Sentiment", "Topics"]),
        node("medical_comprehend", features="Medical Conditions"),
        graph={"translate": {"success": ["comprehend"]}, "comprehend": {"success": ["medical_comprehend"]}},
    )
    for name, text in {"a.txt": NOTE, "copy.txt": NOTE, "blank.txt": " \r\n"}.items():
        texts.upload("notes.raw", name, text.encode("cp1252"))

    properties = texts.run("read")["properties"]

    assert [(properties[f"{name}.files_processed"], properties[f"{name}.service_calls"]) for name in fakes] == [
        ("3", "1")
    ] * 3
    assert [fake.calls for fake in fakes.values()] == [[NOTE]] * 3
    outputs = {name.removeprefix("a.txt"): text for name, text in texts.contents("notes.out") if name[0] == "a"}
    assert outputs.pop("") == "[de] Café notes\n\n[de] Zoë denies fever."
    assert {name: list(json.loads(text)) for name, text in outputs.items()} == {
        "-entities.json": ["language", "entities"],
        "-keyphrases.json": ["language", "key_phrases"],
        "-medicalconditions.json": ["entities"],
        "-sentiment.json": ["language", "sentiment"],
        "-topics.json": ["language", "topics"],
    }
    mine = "where source_file = 'a.txt' order by feature"
    assert texts.rows(f"select type, text, begin_offset, details ->> 'negated' from notes.out__entities {mine}") == [
        ("PERSON", "Zoë", 14, None),
        ("DX_NAME", "fever", 25, "true"),
    ]
    assert texts.column(f"select label from notes.out__labels {mine}") == ["zoë", "MIXED", "zoë"]


@pytest.mark.parametrize(
    ("settings", "definition", "message"),
    [
        ({}, node("translate", source_language="de", target_language="fr"), "de to fr; the aws backend does"),
        ({}, node("translate", target_language="ja"), "does not translate into ja"),
        ({}, node("translate", target_language="Germn"), "did you mean 'German'"),
        ({}, node("translate", target_language="auto"), "only the source language can be detected"),
        ({"local_models": {"translation": "gpt2"}}, node("translate", target_language="de"), "gpt2 in"),
        ({}, node("comprehend", language="de"), "reads only English"),
        ({"services": {"default": "aws"}}, node("comprehend", features="PiiEntities", language="de"), "reads en, es"),
        ({"services": {"default": "aws"}}, node("comprehend", features="Topics"), "closed to new customers"),
    ],
)
def test_check_refuses_what_the_backend_cannot_do(texts, settings, definition, message):
    texts.settings(**settings)
    texts.workflow("read", definition)
    assert message in texts("check", code=2).text


@pytest.mark.parametrize(
    ("definition", "usd"),
    [
        (node("translate", target_language="de"), "0.30"),
        (node("comprehend", features=["Entities", "KeyPhrases"], language="en"), "0.04"),
        (node("medical_comprehend", features="PersonalHealthInformation"), "0.28"),
    ],
)
def test_plan_prices_characters(texts, definition, usd):
    texts.settings(services={"default": "aws"})
    texts.workflow("read", definition)
    texts.upload("notes.raw", "a.txt", "é".encode("cp1252") * 20_000)
    plan = " ".join(texts("plan", "read").text.split())
    assert "20,000 characters" in plan
    assert usd in plan
