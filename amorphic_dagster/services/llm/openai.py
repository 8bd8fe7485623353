"""Any server with OpenAI's chat completions: Ollama, llama.cpp, vLLM and hosted ones."""

import base64
import json
import re
import time
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3

from amorphic_dagster.errors import SetupError, TransientError, UsageError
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
from amorphic_dagster.spec.templates import fill

LARGEST_REPLY = 16 * 1024 * 1024
_COMPLETIONS, _MODELS = "/chat/completions", "/models"
_STOPS: dict[str | None, Stop] = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence", None), "finished"),
    "length": "length",
    "content_filter": "guardrail",
}
_TOO_LONG = re.compile(r"context[ _](length|size|window)|too many tokens|prompt is too long", re.IGNORECASE)


class OpenAiServer:
    def __init__(self, settings: Llm) -> None:
        self.engine = "openai" if settings.temperature is None else f"openai at {settings.temperature}"
        self._settings = settings
        self._base_url = str(settings.base_url).rstrip("/")
        self._url = self._base_url + _COMPLETIONS
        self._connections, self._address = _connections(settings, self._base_url)
        # What this server's refusals have taught: servers differ, and none says how beforehand.
        self._length_key = "max_tokens"
        self._takes_schemas = True

    def complete(self, request: Request) -> Reply:
        key = self._key()
        body = self._body(request)
        status, headers, content = self._send(_COMPLETIONS, body, key)
        if status == 200:
            return self._reply(content)
        said = content.decode(errors="replace")
        said = " ".join((said.replace(key, "***") if key else said).split())[:400]
        if status in (400, 422, 500) and not _TOO_LONG.search(said):
            if "max_tokens" in body and "max_completion_tokens" in said:
                self._length_key = "max_completion_tokens"
                return self.complete(request)
            if "response_format" in body and re.search("response_format|json_schema", said):
                self._takes_schemas = False  # the instructions hold the schema too, and replies are validated here
                return self.complete(request)
        if key and status in (401, 403):
            said = "the key was not accepted"  # servers quote parts of it
        raise self._error(status, headers, said, request.model)

    def models(self) -> list[str]:
        status, _, content = self._send(_MODELS, None, self._key())
        if status != 200:
            advice = "; check `llm.api_key`" if status in (401, 403) else ""
            raise SetupError(f"{self._base_url}{_MODELS} answered {status}{advice}")
        try:
            return sorted({str(model["id"]) for model in json.loads(content)["data"] or ()})
        except (ValueError, LookupError, TypeError):
            raise SetupError(f"the reply of {self._base_url}{_MODELS} is not a list of models") from None

    def _key(self) -> str:
        try:
            key = fill(self._settings.api_key.get_secret_value()).strip() if self._settings.api_key else ""
        except UsageError as error:
            raise SetupError(f"`llm.api_key` cannot be read: {error}") from None
        if not (key.isascii() and key.isprintable()):
            raise SetupError("`llm.api_key` holds a line break or another character that no key has")
        return key

    def _body(self, request: Request) -> dict[str, Any]:
        content = [_part(part) for part in request.data] if request.images else request.text
        messages = [{"role": "system", "content": request.instructions}, {"role": "user", "content": content}]
        if request.repair:
            messages += [
                {"role": role, "content": text}
                for role, text in zip(("assistant", "user"), request.repair, strict=True)
            ]
        body = {"model": request.model, "messages": messages, self._length_key: request.max_tokens}
        if self._settings.temperature is not None:
            body["temperature"] = self._settings.temperature
        if request.schema and self._takes_schemas:
            body["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "answer", "schema": request.schema},
            }
        return body

    def _send(self, path: str, body: dict[str, Any] | None, key: str) -> tuple[int, Any, bytes]:
        url, seconds = self._base_url + path, self._settings.timeout_seconds
        deadline = time.monotonic() + seconds
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})
        try:
            response = self._connections.urlopen(
                "POST" if body else "GET",
                self._address + path,
                body=json.dumps(body).encode() if body else None,
                headers=headers,
                redirect=False,
                retries=False,
                timeout=urllib3.Timeout(connect=min(seconds, 10), read=seconds),
                preload_content=False,
            )
            content = bytearray()
            while chunk := response.read1(65536):
                content += chunk
                if time.monotonic() > deadline or len(content) > LARGEST_REPLY:
                    response.close()
                    raise Lost(f"the reply of {url} did not end within {seconds:g} s and 16 MB")
            response.release_conn()
        except (urllib3.exceptions.ConnectTimeoutError, urllib3.exceptions.ProxyError):
            raise Unreachable(f"cannot connect to {url}; start the server, or mend `llm.base_url`") from None
        except urllib3.exceptions.SSLError as error:
            raise Unreachable(f"no secure connection to {url}: {error}") from None
        except urllib3.exceptions.TimeoutError:
            raise Lost(f"{url} did not reply within {seconds:g} s (`llm.timeout_seconds`)") from None
        except urllib3.exceptions.HTTPError:
            raise Lost(f"the connection to {url} broke before the reply was whole") from None
        return response.status, response.headers, bytes(content)

    def _reply(self, content: bytes) -> Reply:
        try:
            body = json.loads(content)
            choice = body["choices"][0]
            text = choice["message"].get("content") or ""
            stop = (
                "guardrail" if choice["message"].get("refusal") else _STOPS.get(choice.get("finish_reason"), "broken")
            )
            text = text if isinstance(text, str) else "".join(part.get("text", "") for part in text)
            return Reply(text, stop, _tokens(body.get("usage")))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise Lost(f"the reply of {self._url} is not a chat completion; check `llm.base_url`") from None

    def _error(self, status: int, headers: Any, said: str, model: str) -> Exception:
        answered = f"{self._url} answered {status}" + (f": {said}" if said else "")
        if 300 <= status < 400:
            return SetupError(
                f"{self._url} redirects, which is never followed; put the final address in `llm.base_url`"
            )
        if status in (401, 403):
            return SetupError(f"{answered}; check `llm.api_key`")
        if status == 402 or "insufficient_quota" in said:
            return SetupError(f"{answered}; check the account's credit")
        if status in (404, 405):
            return SetupError(f"{answered}; check that the server has the model '{model}', and `llm.base_url`")
        if status in (429, 503, 529):
            wait = headers.get("Retry-After", "")
            return Throttled(answered, float(wait) if re.fullmatch(r"\d+(\.\d+)?", wait) else 0)
        if status == 413 or _TOO_LONG.search(said):
            return TooLong(f"the request is too long for {model}: {said}")
        return TransientError(answered) if status >= 500 or status in (408, 409) else Refused(answered)


def _connections(settings: Llm, url: str) -> tuple[Any, str]:
    """With the address as they take it. A pool for one host spares every call the parsing of a whole URL."""
    parts = urlsplit(url)
    proxy = getproxies().get(parts.scheme)
    if not proxy or settings.is_local or proxy_bypass(parts.netloc):
        return urllib3.connection_from_url(url, maxsize=MOST_AT_ONCE), parts.path
    login = urllib3.make_headers(proxy_basic_auth=urllib3.util.parse_url(proxy).auth)
    return urllib3.ProxyManager(proxy, proxy_headers=login, maxsize=MOST_AT_ONCE), url


def _part(part: str | Image) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    encoded = base64.b64encode(part.content).decode()
    return {"type": "image_url", "image_url": {"url": f"data:image/{part.format};base64,{encoded}"}}


def _tokens(usage: Any) -> Tokens | None:
    if not usage or not usage.get("prompt_tokens"):
        return None
    cached = int((usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0)
    return Tokens(int(usage["prompt_tokens"]) - cached, int(usage.get("completion_tokens") or 0), cached)
