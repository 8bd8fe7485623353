"""Amazon Bedrock's Converse API."""

import json
import re
import threading
from collections.abc import Mapping
from typing import Any

from amorphic_dagster.errors import SetupError
from amorphic_dagster.services.aws import aws_errors, error_code
from amorphic_dagster.services.llm import (
    Image,
    Lost,
    Refused,
    Reply,
    Request,
    Stop,
    Throttled,
    Tokens,
    TooLong,
    Unreachable,
)
from amorphic_dagster.spec.llm_settings import Llm
from amorphic_dagster.spec.nodes.model_use import MOST_AT_ONCE
from amorphic_dagster.spec.output_schema import Schema, rewritten

_STOPS: dict[str, Stop] = {
    **dict.fromkeys(("end_turn", "stop_sequence"), "finished"),
    **dict.fromkeys(("max_tokens", "model_context_window_exceeded"), "length"),
    **dict.fromkeys(("guardrail_intervened", "content_filtered"), "guardrail"),
}
_BUSY = ("ThrottlingException", "ServiceUnavailableException", "ModelNotReadyException")
# Other models refuse a request with a cache point.
_CACHING_MODELS = re.compile(r"claude-(3-7|3-5-haiku|[a-z]+-[4-9])|amazon\.nova")
# What Bedrock's constrained decoding takes. The rest of a schema is still validated here.
_KEYWORDS = {
    "type",
    "properties",
    "required",
    "items",
    "enum",
    "const",
    "anyOf",
    "allOf",
    "$ref",
    "$defs",
    "description",
}


class Bedrock:
    def __init__(self, settings: Llm, region: str | None = None, client: Any = None) -> None:
        guardrail = settings.guardrail and f" behind {settings.guardrail.id}:{settings.guardrail.version}"
        self.engine = (
            "bedrock" + ("" if settings.temperature is None else f" at {settings.temperature}") + (guardrail or "")
        )
        self._settings, self._region, self._client = settings, settings.region or region, client
        self._connecting = threading.Lock()
        self._refused_schemas: set[tuple[str, str]] = set()

    def complete(self, request: Request) -> Reply:
        from botocore import exceptions

        arguments = self._arguments(request)
        with aws_errors("bedrock", bad_file=("ModelErrorException",)):
            try:
                response = self._connected().converse(**arguments)
            except (exceptions.ReadTimeoutError, exceptions.ConnectionClosedError) as error:
                raise Lost(f"bedrock: {error}") from None
            except exceptions.ConnectionError as error:
                raise Unreachable(f"bedrock: {error}") from None
            except exceptions.ClientError as error:
                if error_code(error) in _BUSY:
                    raise Throttled(f"bedrock: {error}") from None
                if error_code(error) != "ValidationException":
                    raise
                if "outputConfig" in arguments and re.search(
                    r"output_?(config|format)|schema|grammar", str(error), re.I
                ):
                    # The instructions hold the schema too.
                    self._refused_schemas.add((request.model, json.dumps(request.schema)))
                    return self.complete(request)
                raise _invalid(str(error), request.model) from None
        blocks = response["output"].get("message", {}).get("content", [])
        usage = response["usage"]
        counts = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheWriteInputTokens")
        return Reply(
            "".join(block.get("text", "") for block in blocks),
            _STOPS.get(response["stopReason"], "broken"),
            Tokens(*(usage.get(count, 0) for count in counts)),
        )

    def _connected(self) -> Any:
        """Without botocore's retries, which would hide throttling from the session and calls from its budget."""
        with self._connecting:
            if self._client is None:
                import boto3
                from botocore.config import Config

                config = Config(
                    retries={"total_max_attempts": 1},
                    max_pool_connections=MOST_AT_ONCE,
                    read_timeout=self._settings.timeout_seconds,
                )
                self._client = boto3.Session(region_name=self._region).client("bedrock-runtime", config=config)
            return self._client

    def _arguments(self, request: Request) -> dict[str, Any]:
        settings = self._settings
        caching = _CACHING_MODELS.search(request.model) if settings.prompt_caching is None else settings.prompt_caching
        turns = [("user", request.data)]
        if request.repair:
            turns += [("assistant", request.repair[:1]), ("user", request.repair[1:])]
        arguments: dict[str, Any] = {
            "modelId": request.model,
            "system": [{"text": request.instructions}, *([{"cachePoint": {"type": "default"}}] if caching else [])],
            "messages": [{"role": role, "content": [_block(part) for part in parts]} for role, parts in turns],
            "inferenceConfig": {"maxTokens": request.max_tokens},
        }
        if settings.temperature is not None:
            arguments["inferenceConfig"]["temperature"] = settings.temperature
        if guardrail := settings.guardrail:
            arguments["guardrailConfig"] = {"guardrailIdentifier": guardrail.id, "guardrailVersion": guardrail.version}
        refused = (request.model, json.dumps(request.schema)) in self._refused_schemas
        if request.schema and not refused and (schema := _decodable(request.schema)):
            structure = {"jsonSchema": {"name": "answer", "schema": json.dumps(schema)}}
            arguments["outputConfig"] = {"textFormat": {"type": "json_schema", "structure": structure}}
        return arguments


def _block(part: str | Image) -> dict[str, Any]:
    if isinstance(part, str):
        return {"text": part if part.strip() else "(empty)"}  # a blank block is refused
    return {"image": {"format": part.format, "source": {"bytes": part.content}}}


def _decodable(schema: Mapping[str, Any]) -> Schema | None:
    """None for a schema with an object of free keys, which Bedrock would only let be empty."""
    free: list[Schema] = []

    def narrow(part: Schema) -> Schema:
        kept = {key: value for key, value in part.items() if key in _KEYWORDS}
        if "object" not in part.get("type", ()):
            return kept
        if part.get("additionalProperties") or not part.get("properties"):
            free.append(part)
        return kept | {"additionalProperties": False}

    narrowed = rewritten(dict(schema), narrow)
    return None if free else narrowed


def _invalid(said: str, model: str) -> Exception:
    if re.search(r"too long|too many (input )?tokens|context (length|limit|window)", said, re.IGNORECASE):
        return TooLong(f"the request is too long for {model}: {said}")
    if re.search(r"model identifier|inference profile|guardrail|support|maximum tokens", said, re.IGNORECASE):
        return SetupError(f"bedrock: {said}; check the model '{model}' and `llm` in amorphic.yaml")
    return Refused(f"bedrock: {said}")
