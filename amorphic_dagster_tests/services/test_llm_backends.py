import json

import boto3
import pytest
from botocore.stub import Stubber

from amorphic_dagster.errors import SetupError, TransientError
from amorphic_dagster.services.llm import Image, Refused, Reply, Request, Throttled, Tokens, TooLong
from amorphic_dagster.services.llm.bedrock import Bedrock
from amorphic_dagster.services.llm.openai import OpenAiServer
from amorphic_dagster.services.llm.prices import cost_of, token_prices
from amorphic_dagster.spec.llm_settings import Llm
from amorphic_dagster.testing import FakeLlm
from amorphic_dagster_tests.model_server import completion, model_server  # noqa: F401

SONNET = "us.anthropic.claude-sonnet-4-6"
SCHEMA = {"type": "object", "properties": {"maximum": {"type": "integer", "maximum": 5}}, "required": ["maximum"]}
SETTINGS = Llm(backend="bedrock", guardrail={"id": "rail", "version": "2"})


def converse_reply(text, stop="end_turn"):
    return {
        "output": {"message": {"role": "assistant", "content": [{"text": text}]}},
        "stopReason": stop,
        "usage": {"inputTokens": 60, "outputTokens": 10, "totalTokens": 110, "cacheReadInputTokens": 40},
        "metrics": {"latencyMs": 1},
    }


@pytest.fixture(scope="module")
def client():
    return boto3.client("bedrock-runtime")


@pytest.fixture
def stub(client):
    with Stubber(client) as stubber:
        stubber.sent = []

        def note(params, **_):
            stubber.sent.append(params)

        client.meta.events.register("provide-client-params", note)
        yield stubber
        client.meta.events.unregister("provide-client-params", note)
        stubber.assert_no_pending_responses()


@pytest.mark.parametrize("backend", ["openai", "bedrock", "fake"])
@pytest.mark.parametrize(
    ("stop", "openai", "bedrock"),
    [
        ("finished", "stop", "end_turn"),
        ("length", "length", "max_tokens"),
        ("guardrail", "content_filter", "guardrail_intervened"),
        ("broken", "error", "malformed_model_output"),
    ],
)
def test_every_backend_replies_alike(client, stub, model_server, backend, stop, openai, bedrock):  # noqa: F811
    expected = Reply("héllo", stop, Tokens(60, 10, 40))
    llm = FakeLlm(lambda request: expected)
    if backend == "openai":
        model_server.answer = lambda asked: completion("héllo", openai, cached_tokens=40)
        llm = OpenAiServer(Llm(**model_server.settings()))
    elif backend == "bedrock":
        stub.add_response("converse", converse_reply("héllo", bedrock))
        llm = Bedrock(SETTINGS, client=client)
    assert llm.complete(Request(SONNET, "Read.", ("", Image(b"png")), SCHEMA, 50, ("bad", "Again."))) == expected


def test_what_bedrock_is_sent(client, stub):
    free = {"type": "object", "properties": {"fields": {"type": "object"}}}
    for model, schema in ((SONNET, SCHEMA), ("meta.llama3-8b-instruct-v1:0", free)):
        stub.add_response("converse", converse_reply("{}"))
        Bedrock(SETTINGS, client=client).complete(Request(model, "Read.", ("row",), schema, 50))
    claude, llama = stub.sent
    assert claude["system"] == [{"text": "Read."}, {"cachePoint": {"type": "default"}}]
    assert claude["messages"] == [{"role": "user", "content": [{"text": "row"}]}]
    assert claude["inferenceConfig"] == {"maxTokens": 50}
    assert claude["guardrailConfig"] == {"guardrailIdentifier": "rail", "guardrailVersion": "2"}
    sent = json.loads(claude["outputConfig"]["textFormat"]["structure"]["jsonSchema"]["schema"])
    assert sent == SCHEMA | {"properties": {"maximum": {"type": "integer"}}, "additionalProperties": False}
    assert (llama["system"], "outputConfig" in llama) == ([{"text": "Read."}], False)


def test_a_model_without_structured_output_is_asked_without_it_from_then_on(client, stub):
    stub.add_client_error("converse", "ValidationException", "This model doesn't support the outputConfig field")
    llm = Bedrock(SETTINGS, client=client)
    for _ in range(2):
        stub.add_response("converse", converse_reply("{}"))
        assert llm.complete(Request(SONNET, "Read.", ("row",), SCHEMA)).text == "{}"
    assert ["outputConfig" in sent for sent in stub.sent] == [True, False, False]


@pytest.mark.parametrize(
    ("code", "message", "error"),
    [
        ("ThrottlingException", "Too many tokens", Throttled),
        ("ModelTimeoutException", "", TransientError),
        ("AccessDeniedException", "", SetupError),
        ("ValidationException", "The provided model identifier is invalid", SetupError),
        ("ValidationException", "Input is too long for requested model", TooLong),
        ("ValidationException", "Could not process image", Refused),
    ],
)
def test_bedrocks_errors(client, stub, code, message, error):
    stub.add_client_error("converse", code, message)
    with pytest.raises(error):
        Bedrock(SETTINGS, client=client).complete(Request(SONNET, "Read.", ("row",)))


def test_prices():
    million = Tokens(10**6, 10**6, 10**6, 10**6)
    assert cost_of(million, token_prices(SETTINGS, SONNET)) == pytest.approx(3.3 + 16.5 + 0.33 + 4.125)
    assert token_prices(SETTINGS, "global.anthropic.claude-haiku-4-5-20251001-v1:0").output == 5
    assert token_prices(SETTINGS, "us-gov.anthropic.claude-sonnet-4-6") is None


def test_a_key_is_not_sent_unencrypted_to_another_machine():
    with pytest.raises(ValueError, match="unencrypted"):
        Llm(backend="openai", base_url="http://models.example/v1", api_key="key")
