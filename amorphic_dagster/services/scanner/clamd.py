"""ClamAV's daemon. Bytes are streamed to it, so it needs no access to the lake and may run on another machine."""

import socket
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from amorphic_dagster.errors import TransientError, shown
from amorphic_dagster.services.scanner import Scan
from amorphic_dagster.spec.scanner_settings import ClamdSettings

CHUNK_BYTES = 2**18
CONNECT_SECONDS = 5
LONGEST_REPLY = 4096
# clamd reports what it could not read as if it were malware, under these names.
_UNREAD = ("Heuristics.Encrypted.", "Heuristics.Limits.Exceeded")


@dataclass(frozen=True)
class Clamd:
    settings: ClamdSettings
    project_root: Path

    def answers(self) -> bool:
        try:
            return self._ask([b"zPING\0"], min(CONNECT_SECONDS, self.settings.timeout_seconds)) == "PONG"
        except TransientError:
            return False

    def scan(self, path: Path) -> Scan:
        reply = self._ask(_instream(path), self.settings.timeout_seconds)
        if reply.startswith("stream: ") and reply.endswith(" FOUND"):
            name = reply.removeprefix("stream: ").removesuffix(" FOUND")
            return Scan("unscannable" if name.startswith(_UNREAD) else "infected", name)
        if reply.startswith("INSTREAM size limit exceeded"):
            return Scan("unscannable", "it is larger than clamd's StreamMaxLength")
        if reply != "stream: OK":
            raise TransientError(f"clamd at {self._address} gave no verdict: {shown(reply)}")
        # Unless it is set to alert, clamd says OK to what it has not read.
        if path.stat().st_size > self.settings.max_file_mb * 2**20:
            return Scan("unscannable", f"it is larger than the scanner's `max_file_mb`, {self.settings.max_file_mb:g}")
        return Scan("unscannable", "it is an encrypted archive") if _is_encrypted_zip(path) else Scan("clean")

    @property
    def _address(self) -> str:
        return self.settings.socket or f"{self.settings.host}:{self.settings.port}"

    def _ask(self, request: Iterable[bytes], seconds: float) -> str:
        try:
            with self._connect() as connection, connection.makefile("rb") as replies:
                connection.settimeout(seconds)
                with suppress(ConnectionError):  # past its size limit, clamd replies and hangs up
                    for part in request:
                        connection.sendall(part)
                reply = b""
                while b"\0" not in reply and len(reply) < LONGEST_REPLY and (more := replies.read1(LONGEST_REPLY)):
                    reply += more
        except OSError as error:
            raise TransientError(f"clamd does not answer at {self._address}: {error.strerror or error}") from None
        return reply.partition(b"\0")[0].decode(errors="replace")

    def _connect(self) -> socket.socket:
        if not self.settings.socket:
            return socket.create_connection((self.settings.host, self.settings.port), CONNECT_SECONDS)
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.settimeout(CONNECT_SECONDS)
            connection.connect(str(self.project_root / self.settings.socket))
        except OSError:
            connection.close()
            raise
        return connection


def _instream(path: Path) -> Iterator[bytes]:
    yield b"zINSTREAM\0"
    with path.open("rb") as stream:
        for chunk in iter(partial(stream.read, CHUNK_BYTES), b""):
            yield len(chunk).to_bytes(4, "big") + chunk
    yield bytes(4)


def _is_encrypted_zip(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(member.flag_bits & 1 for member in archive.infolist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
        return False
