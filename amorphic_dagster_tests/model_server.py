"""An OpenAI-compatible server on loopback, which misbehaves on request.

Import the `model_server` fixture, set its `answer`, and give `project.settings(llm=model_server.settings())`.
"""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from amorphic_dagster.services.llm.fake import example_of

MODEL = "test-model"
INPUT_TOKENS, OUTPUT_TOKENS = 100, 10


@dataclass
class Asked:
    body: dict
    headers: dict

    @property
    def instructions(self):
        return self.body["messages"][0]["content"]

    def _parts(self, kind):
        content = self.body["messages"][1]["content"]
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        return [part[kind] for part in parts if part["type"] == kind]

    @property
    def text(self):
        return "\n\n".join(self._parts("text"))

    @property
    def images(self):
        return [image["url"] for image in self._parts("image_url")]

    @property
    def row(self):
        return json.loads(self.text)

    @property
    def schema(self):
        return self.body.get("response_format", {}).get("json_schema", {}).get("schema")

    @property
    def is_repair(self):
        return len(self.body["messages"]) > 2


@dataclass
class Http:
    status: int
    body: str = ""
    headers: dict = field(default_factory=dict)
    hang_up: bool = False  # halfway through the body


def completion(answer, finish_reason="stop", cached_tokens=0):
    message = {"role": "assistant", "content": answer if isinstance(answer, str) else json.dumps(answer)}
    usage = {
        "prompt_tokens": INPUT_TOKENS,
        "completion_tokens": OUTPUT_TOKENS,
        "prompt_tokens_details": {"cached_tokens": cached_tokens},
    }
    return Http(200, json.dumps({"choices": [{"message": message, "finish_reason": finish_reason}], "usage": usage}))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server = self.server
        asked = Asked(json.loads(self.rfile.read(int(self.headers["Content-Length"]))), dict(self.headers))
        with server.lock:
            server.requests.append(asked)
            server.at_once += 1
            server.most_at_once = max(server.most_at_once, server.at_once)
        try:
            time.sleep(server.latency)
            reply = server.answer(asked)
        finally:
            with server.lock:
                server.at_once -= 1
        self._send(reply if isinstance(reply, Http) else completion(reply))

    def do_GET(self):
        listing = {"object": "list", "data": [{"id": name} for name in self.server.models]}
        self._send(Http(200, json.dumps(listing)) if self.path == "/v1/models" else Http(404))

    def _send(self, reply):
        body = reply.body.encode()
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(body), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if reply.hang_up else body)
        self.close_connection = reply.hang_up

    def handle(self):
        with suppress(ConnectionError, json.JSONDecodeError):  # the client gave up, or was killed in mid-request
            super().handle()

    def log_message(self, *arguments):
        pass


class ModelServer(ThreadingHTTPServer):
    """`answer` takes an `Asked` and gives text, a value to send as JSON, a `completion(...)` or any `Http`."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer = lambda asked: example_of(asked.schema)
        self.models = [MODEL]
        self.latency = 0
        self.requests = []
        self.at_once = self.most_at_once = 0
        self.lock, self._closing = threading.Lock(), threading.Event()

    def settings(self, **more):
        """The value of `llm` in amorphic.yaml. A call costs $0.0002."""
        prices = {MODEL: {"input": 1, "output": 10}}
        return {"backend": "openai", "base_url": self.url, "model": MODEL, "prices": prices, "retry_seconds": 2} | more

    def stall(self):
        """As an answer: none comes while the server lives."""
        self._closing.wait()
        return Http(500)

    def taken(self):
        """The requests since this was last called."""
        with self.lock:
            requests, self.requests = self.requests, []
        return requests

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._closing.set()
        self.shutdown()
        self.server_close()


@pytest.fixture
def model_server():
    with ModelServer() as server:
        yield server
