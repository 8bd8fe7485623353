"""A Dask scheduler and its workers as real processes on loopback, and a stand-in for Amazon Translate."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

_ON_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Dask:
    def __init__(self, folder: Path):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        self.address, self.log, self.workers = f"tcp://127.0.0.1:{port}", folder / "dask.log", []
        self.scheduler = self._start("scheduler", "--port", str(port))

    def _start(self, role, *options, **variables):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *options, *_ON_LOOPBACK]
        environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self.log.parent)} | variables
        with self.log.open("a") as log:
            return subprocess.Popen(command, env=environment, cwd=self.log.parent, stdout=log, stderr=log)

    def add_workers(self, count, project: Path, **variables):
        """Returns once the scheduler has all the workers that live."""
        from distributed import Client

        options = (self.address, "--no-nanny", "--nthreads", "4")
        for _ in range(count):
            self.workers.append(self._start("worker", *options, AMORPHIC_PROJECT=str(project), **variables))
        with Client(self.address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(len(self.workers), timeout=120)

    def kill_worker(self):
        worker = self.workers.pop()
        worker.kill()
        worker.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        while self.workers:
            self.kill_worker()
        self.scheduler.kill()
        self.scheduler.wait()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["Text"]
        self.server.asked.append((text, self.headers["Authorization"].partition("=")[2].partition("/")[0]))
        self.server.before_reply(text)
        reply = {"TranslatedText": f"[de] {text}", "SourceLanguageCode": "en", "TargetLanguageCode": "de"}
        refusal = {"__type": "UnsupportedLanguagePairException", "Message": "no such language"}
        body = json.dumps(refusal if "Klingon" in text else reply).encode()
        with suppress(ConnectionError):  # the worker was killed
            self.send_response(400 if "Klingon" in text else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class Translator(ThreadingHTTPServer):
    """`asked` has each text, with the access key of whoever sent it."""

    request_queue_size = 64

    def __init__(self, seconds=0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.variables = {"AWS_ENDPOINT_URL_TRANSLATE": f"http://127.0.0.1:{self.server_port}"}
        self.asked = []
        self.before_reply = lambda text: time.sleep(seconds)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
