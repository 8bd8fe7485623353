"""An HTTP server and Dovecot, on loopback."""

import grp
import json
import os
import pwd
import shutil
import socket
import ssl
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from imapclient import IMAPClient

from amorphic_dagster_tests.database_servers import free_port

HOST, SECRET = "127.0.0.1", "hush/Hush+42"


def self_signed(folder):
    """The paths of a certificate for loopback, and of its key."""
    key, day, pem = ec.generate_private_key(ec.SECP256R1()), timedelta(1), serialization.Encoding.PEM
    name, now = x509.Name.from_rfc4514_string("CN=feeds"), datetime.now(UTC)
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    draft = draft.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(HOST))]), False)
    (folder / "cert.pem").write_bytes(draft.sign(key, hashes.SHA256()).public_bytes(pem))
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "key.pem").write_bytes(private)
    return folder / "cert.pem", folder / "key.pem"


def leaks(project, *results):
    """Where the secret shows: in output, or in any file of the lake, such as the ledger and Dagster's logs."""
    places = {str(path): path.read_bytes() for path in (project.root / "lake").rglob("*") if path.is_file()}
    places |= {result.text: result.text.encode() for result in results}
    return [place for place, content in places.items() if b"Hush" in content]


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))


class Api(ThreadingHTTPServer):
    """`answer` gives a body, or a status, a body and headers. A body that is not bytes is sent as JSON."""

    def __init__(self, answer, certificate=None):
        super().__init__((HOST, 0), _Handler)
        self.answer, self.requests = answer, []
        self.url = f"http{'s' if certificate else ''}://{HOST}:{self.server_port}"
        if certificate:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        request = Request(
            self.command, self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"] or 0))
        )
        self.server.requests.append(request)
        answer = self.server.answer(request)
        status, body, headers = answer if isinstance(answer, tuple) else (200, answer, {})
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response_only(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET


_DOVECOT = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
ssl_cert = <{folder}/cert.pem
ssl_key = <{folder}/key.pem
mail_location = maildir:{folder}/mail/%u
mail_fsync = never
auth_failure_delay = 0
auth_mechanisms = plain xoauth2
first_valid_uid = 1
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
passdb {{
  driver = static
  args = password={password} nodelay=y
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={folder}/mail/%u
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


class Dovecot:
    """Any user's name logs in with `SECRET`, and has a mailbox of its own."""

    def __enter__(self):
        program = shutil.which("dovecot", path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip("no dovecot")
        if not subprocess.check_output([program, "--version"]).startswith(b"2.3"):
            pytest.skip("these settings are for Dovecot 2.3")
        self.folder, self.port, self.tls_port = Path(tempfile.mkdtemp()), free_port(), free_port()
        self.certificate, _ = self_signed(self.folder)
        account = pwd.getpwuid(os.geteuid()) if os.geteuid() else pwd.getpwnam("nobody")
        names = {"user": account.pw_name, "group": grp.getgrgid(account.pw_gid).gr_name, "password": SECRET}
        (self.folder / "settings").write_text(_DOVECOT.format(**vars(self), **names))
        shutil.chown(self.folder, account.pw_name)
        self.process = subprocess.Popen([program, "-F", "-c", self.folder / "settings"])
        while True:
            with socket.socket() as probe:
                if not probe.connect_ex((HOST, self.port)):
                    return self
            assert self.process.poll() is None
            time.sleep(0.05)

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def log_in(self, user):
        client = IMAPClient(HOST, self.port, ssl=False)
        client.login(user, SECRET)
        return client
