import email
import email.policy
import socket
import ssl
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from amorphic_dagster.spec.mail_settings import Email

HOST, PASSWORD = "127.0.0.1", "open-sesame"
LOGIN = {"username": "lake", "password": "${env:SMTP_PASSWORD}"}


class Inbox:
    def __init__(self):
        self.envelopes, self.logins, self.refused = [], [], set()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refused:
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.envelopes.append(envelope)
        return "250 OK"

    def authenticate(self, server, session, envelope, mechanism, login):
        self.logins.append(server.transport.get_extra_info("ssl_object") is not None)
        return AuthResult(success=login.password == PASSWORD.encode(), handled=False)


@pytest.fixture
def tls(project):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(HOST))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(project.write("ca.pem", certificate.public_bytes(pem)), project.write("key.pem", private))
    return context


@pytest.fixture
def serve(project, monkeypatch):
    """Starts a server with the given options, and points the project at it with the given settings."""
    monkeypatch.setenv("SMTP_PASSWORD", PASSWORD)
    recipients = {"to": "a@example.com, Bö <b@example.com>", "bcc": "c@example.com"}
    project.workflow("w", {"name": "n", "type": "email", "subject": "Grüße", "body": "ä\n.\nend", **recipients})
    with ExitStack() as servers:

        def start(settings, **options):
            with socket.create_server((HOST, 0)) as free:
                port, inbox = free.getsockname()[1], Inbox()
            server = Controller(inbox, HOST, port, ready_timeout=60, authenticator=inbox.authenticate, **options)
            server.start()
            servers.callback(server.stop)
            project.settings(email={"backend": "smtp", "host": HOST, "port": port, "sender": "l@x.org", **settings})
            return inbox

        yield start


def error_of(project):
    result = project("run", "w", "--json", code=1)
    assert PASSWORD not in result.text
    return result.json["properties"]["error"]


def test_a_mail_arrives_whole_and_hides_its_blind_copies(project, serve):
    inbox = serve({})
    project.run("w")
    (envelope,) = inbox.envelopes
    mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
    assert (envelope.mail_from, envelope.rcpt_tos) == ("l@x.org", ["a@example.com", "b@example.com", "c@example.com"])
    assert (mail["Subject"], mail["To"]) == ("Grüße", "a@example.com, Bö <b@example.com>")
    assert mail.get_content().splitlines() == ["ä", ".", "end"]
    assert b"c@example.com" not in envelope.content


@pytest.mark.parametrize("security", [None, "starttls", "tls"])
def test_the_login_is_encrypted(project, serve, tls, security):
    options = {"ssl_context" if security == "tls" else "tls_context": tls, "auth_require_tls": False}
    inbox = serve({"security": security, "ca_file": "ca.pem", **LOGIN}, **options)
    project.run("w")
    assert (inbox.logins, len(inbox.envelopes)) == ([True], 1)


def test_another_host_gets_nothing_without_encryption(project, serve, monkeypatch):
    monkeypatch.setattr(Email, "is_local", False)
    inbox = serve(LOGIN, auth_require_tls=False)
    assert "does not offer STARTTLS" in error_of(project)
    assert inbox.logins == inbox.envelopes == []
    serve({"security": "none", **LOGIN})
    assert "never sent unencrypted" in project("check", code=2).out


def test_an_unknown_certificate_gets_no_password(project, serve, tls):
    inbox = serve(LOGIN, tls_context=tls)
    assert "`ca_file`" in error_of(project)
    assert inbox.logins == []


def test_a_wrong_password_is_named(project, serve, tls):
    serve({"ca_file": "ca.pem", "username": "lake", "password": "wrong"}, tls_context=tls)
    assert "`password`" in error_of(project)


def test_a_refused_recipient_fails_the_node_and_alone_gets_the_resumed_mail(project, serve):
    inbox = serve({})
    inbox.refused.add("b@example.com")
    failed = project.run("w", code=1)
    assert "b@example.com (550 No such user)" in failed["properties"]["error"]
    inbox.refused.clear()
    project.run("w", "--resume", failed["run_id"])
    assert [envelope.rcpt_tos for envelope in inbox.envelopes] == [
        ["a@example.com", "c@example.com"],
        ["b@example.com"],
    ]
