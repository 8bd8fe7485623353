import json
import uuid
from email.message import EmailMessage

import pytest

from amorphic_dagster.sources.mail import messages, senders
from amorphic_dagster_tests.sources.feed_servers import HOST, SECRET, Dovecot, leaks
from amorphic_dagster_tests.sources.fetching import fetch

IDS = "select id from s.t order by id"
BO = "Bo <Bo@partner.example>"


def mail(*files, sender=BO, top=""):
    """Each file is a name and the one id in it."""
    message = EmailMessage()
    message["Message-ID"] = f"<{uuid.uuid4()}@partner.example>"
    message.set_content("See the file.")
    for name, number in files:
        message.add_attachment(f"id\n{number}\n".encode(), "text", "csv", filename=name)
    return f"{top}From: {sender}\n".encode() + message.as_bytes()


@pytest.fixture(scope="module")
def dovecot():
    with Dovecot() as server:
        yield server


@pytest.fixture
def inbox(project, dovecot, monkeypatch):
    monkeypatch.setenv("MAIL_SECRET", SECRET)
    project.dataset("s.t", {"id": "integer"})
    user = uuid.uuid4().hex
    keys = {"host": HOST, "port": dovecot.tls_port, "username": user, "password": "${env:MAIL_SECRET}", "folder": "In"}
    keys |= {"name": "m", "type": "email"}
    keys |= {"ca_file": str(dovecot.certificate), "allowed_senders": ["bo@partner.example"], "target": "s.t"}
    with dovecot.log_in(user) as client:
        client.create_folder("In")
        client.define = lambda **changes: project.write("datasources/m.json", json.dumps(keys | changes))
        client.define()
        yield client


def test_each_message_loads_once_and_the_mailbox_is_untouched(project, inbox):
    first, stranger = mail(("report.csv", 1), ("report.csv", 2)), mail(("a.csv", 9), sender="cy@partner.example")
    for raw in (first, b"Received: again\n" + first, mail(("report.csv", 1)), stranger):
        inbox.append("In", raw)
    result = project("run", "m")
    assert "cy@partner.example" in result.text and not leaks(project, result)
    assert project.column(IDS) == [1, 1, 2]
    inbox.select_folder("In", readonly=True)
    assert set(inbox.get_flags(inbox.search()).values()) == {(b"\\Recent",)}

    # The folder is made anew, so that its first number now stands for another message.
    inbox.unselect_folder(), inbox.delete_folder("In"), inbox.create_folder("In")
    for raw in (mail(("report.csv", 3)), first, stranger):
        inbox.append("In", raw)
    fetch(project, "m")
    assert project.column(IDS) == [1, 1, 2, 3]
    inbox.define(allowed_senders="@partner.example")
    fetch(project, "m")
    assert project.column(IDS) == [1, 1, 2, 3, 9]


def test_a_rejected_attachment_stops_no_other_and_loads_under_a_new_definition(project, inbox):
    inbox.append("In", mail(("a.csv", 1), ("b.csv", 2**40), ("terms.pdf", 0)))
    inbox.define(exclude="*.PDF")
    assert "b.csv" in fetch(project, "m", fails=True).message
    fetch(project, "m")
    project.dataset("s.t", {"id": "bigint"})
    fetch(project, "m")
    assert project.column(IDS) == [1, 2**40]


def test_an_earlier_message_that_loads_late_does_not_replace_a_later_one(project, inbox):
    project.dataset("s.t", {"id": "integer"}, same_name="replace")
    inbox.append("In", mail(("r.csv", 2**40), ("other.csv", 2**41))), inbox.append("In", mail(("r.csv", 2)))
    fetch(project, "m", fails=True)
    project.dataset("s.t", {"id": "bigint"}, same_name="replace")
    fetch(project, "m")
    assert project.column(IDS) == [2, 2**41]


def test_the_connection_is_verified_and_its_faults_are_named(project, inbox, dovecot):
    for changes, code, said in [
        ({"port": dovecot.port, "security": "starttls"}, 0, "has 0 messages"),
        ({"password": None, "token": "${env:MAIL_SECRET}"}, 0, "has 0 messages"),
        ({"password": None, "token": "wrong-Hush"}, 1, "refused the login"),
        ({"ca_file": None}, 1, "is not trusted"),
        ({"ca_file": None, "port": dovecot.port, "security": "starttls"}, 1, "is not trusted"),
        ({"password": "wrong-Hush"}, 1, "refused the login"),
        ({"folder": "Inn"}, 1, "did you mean 'In'"),
    ]:
        inbox.define(**changes)
        result = project("datasource", "test", "m", code=code)
        assert said in result.text and "Hush" not in result.text
    inbox.define(host="mail.invalid", security="none")
    assert "never sent unencrypted" in project("check", code=2).text


def test_a_connection_lost_halfway_loses_and_repeats_nothing(project, inbox, monkeypatch):
    from amorphic_dagster.sources import mail as source

    for number in range(3):
        inbox.append("In", mail(("a.csv", number)))
    read = source.ImapFolder.read

    def read_and_hang_up(folder, key):
        raw = read(folder, key)
        folder._server.shutdown()
        return raw

    with monkeypatch.context() as patch:
        patch.setattr(source.ImapFolder, "read", read_and_hang_up)
        fetch(project, "m", fails=True)
    fetch(project, "m")
    assert project.column(IDS) == [0, 1, 2]


def results(text):
    return f"Authentication-Results: amazonses.com;\n {text}\n"


PROVEN = results("spf=pass (ok) client-ip=192.0.2.1; envelope-from=x@mail.partner.example; dkim=none; dmarc=none")


def test_mail_that_ses_dropped_loads_unless_a_verdict_is_against_it(project, bucket):
    project.dataset("s.t", {"id": "integer"})
    keys = {"url": f"s3://{bucket.name}/in/", "allowed_senders": "bo@partner.example", "target": "s.t"}
    project.define("datasources", "m", type="email", **keys)
    tops = [PROVEN, "X-SES-Virus-Verdict: FAIL\n" + PROVEN, results("spf=fail; dkim=fail") + PROVEN]
    for number, top in enumerate(tops):
        bucket.put_object(Key=f"in/{number}", Body=mail(("a.csv", number), top=top))
    bucket.put_object(Key="in/AMAZON_SES_SETUP_NOTIFICATION", Body=b"Hello")
    bucket.put_object(Key="in/cut", Body=mail(("cut.csv", 12345678))[:-52])
    said = project("run", "m", code=1).text
    assert "virus verdict is 'FAIL'" in said and "spf=fail" in said and "cut off" in said
    fetch(project, "m")
    assert project.column(IDS) == [0]


@pytest.mark.parametrize(
    ("header", "is_proven"),
    [
        ("spf=fail; dkim=pass header.i=@partner.example; dmarc=pass header.from=partner.example", True),
        ("spf=softfail; dkim=pass header.d=partner.example", True),
        ("spf=pass; dkim=pass", True),
        ("spf=pass; dkim=fail", False),
        ("spf=pass smtp.mailfrom=other.example; dkim=pass header.d=notpartner.example; dmarc=none", False),
        ("spf=pass smtp.mailfrom=partner.example; dmarc=fail", False),
        ('spf=none (a; dmarc=pass) envelope-from="b; dmarc=pass"@other.example', False),
    ],
)
def test_only_a_pass_for_the_senders_own_domain_proves_it(header, is_proven):
    headers = messages.parse_headers(mail(top=results(header)))
    assert (senders.doubt_about(headers, "bo@partner.example") is None) == is_proven


@pytest.mark.parametrize(
    "sender",
    [
        '"bo@partner.example" <x@other.example>',
        "bo@partner.example <x@other.example>",
        "=?utf-8?q?=3Cbo=40partner=2Eexample=3E?= <x@other.example>",
        "x@other.example (bo@partner.example)",
        "bo@partner.example, x@other.example",
        "bo@partner.example\nFrom: x@other.example",
        "bo@partner.example.other.example",
        "bo@notpartner.example",
    ],
)
def test_an_imitation_is_not_an_allowed_sender(sender):
    found = senders.sender_of(messages.parse_headers(mail(sender=sender)))
    assert not senders.is_allowed(found, ["bo@partner.example", "@partner.example"])


@pytest.mark.parametrize(("encoding", "is_read"), [(b"BASE64 ", True), (b"base64 (x)", True), (b"base65", False)])
def test_encoded_text_never_passes_for_the_content(encoding, is_read):
    (found,) = messages.attachments(messages.parse(mail(("a.csv", 1)).replace(b"base64", encoding)))
    assert (found.content == b"id\n1\n") == is_read != found.is_damaged


def test_attachments_get_plain_names_and_decoration_is_left_out():
    message = EmailMessage()
    message.set_content('<img src="cid:logo">', subtype="html")
    message.add_related(b"logo", "image", "png", cid="<logo>", filename="logo.png", disposition="inline")
    for name in ("../../etc/a.csv", "C:\\out\\a.csv", "Grüße €.csv", "..", "x\u202e.csv"):
        message.add_attachment(b"1", "text", "csv", filename=name)
    message.add_attachment(b"1", "application", "pdf", filename="inline.pdf", disposition="inline")
    message.add_attachment(b"1", "application", "pkcs7-signature", filename="smime.p7s")
    message.add_attachment(b"1", "text", "csv", filename="WORD")
    message.add_attachment(messages.parse(mail(("forwarded.csv", 1))))
    raw = message.as_bytes().replace(b"WORD", b"=?utf-8?b?w6QuY3N2?=")
    names = [attachment.name for attachment in messages.attachments(messages.parse(raw))]
    assert names == [
        *("a.csv", "a (2).csv", "Grüße €.csv", "attachment.csv", "x.csv", "inline.pdf", "ä.csv", "forwarded.csv")
    ]
