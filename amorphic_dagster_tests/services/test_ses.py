import io
import json
import uuid

import boto3
import pytest
from botocore.awsrequest import AWSResponse
from botocore.exceptions import ReadTimeoutError
from moto.core import DEFAULT_ACCOUNT_ID
from moto.ses.models import ses_backends
from urllib3 import HTTPResponse

from amorphic_dagster.errors import SetupError, TerminalError, TransientError
from amorphic_dagster.services.mail import PartlySent
from amorphic_dagster.services.mail.messages import Mail, compose
from amorphic_dagster.services.mail.ses import Ses
from amorphic_dagster.spec.mail_settings import Email

OK, THROTTLED = (200, ""), (429, "TooManyRequestsException")


@pytest.fixture(autouse=True)
def on_moto(moto_url, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", moto_url)


def test_a_verified_sender_reaches_its_recipients(project):
    sender = f"lake@{uuid.uuid4().hex}.example.com"
    project.settings(email={"backend": "ses", "sender": sender})
    node = {"name": "n", "type": "email", "to": "a@example.com", "bcc": "b@example.com", "subject": "s", "body": "b"}
    project.workflow("w", node)
    assert "verified the sender" in project.run("w", code=1)["properties"]["error"]
    boto3.client("ses").verify_email_identity(EmailAddress=sender)
    project.run("w")
    (message,) = [m for m in ses_backends[DEFAULT_ACCOUNT_ID]["us-east-1"].sent_messages if m.source == sender]
    assert set(message.destinations) == {"a@example.com", "b@example.com"}


def send(replies, recipients=1):
    """Answers at the wire, so that botocore's own retries take part. Returns each call's recipients and the error."""
    ses, calls, waiting = Ses(Email(backend="ses", sender="lake@example.com")), [], iter(replies)

    def answer(request, **_):
        calls.append(json.loads(request.body)["Destination"]["ToAddresses"])
        if (reply := next(waiting)) is None:
            raise ReadTimeoutError(endpoint_url=request.url)
        body = HTTPResponse(io.BytesIO(b'{"MessageId": "1", "message": "no"}'), preload_content=False)
        return AWSResponse(request.url, reply[0], {"x-amzn-errortype": reply[1]}, body)

    ses.client.meta.events.register("before-send", answer)
    try:
        ses.send(compose("lake@example.com", Mail([f"{n}@example.com" for n in range(recipients)], "s", "b")))
    except (TerminalError, TransientError) as error:
        return calls, error
    return calls, None


@pytest.mark.parametrize(
    ("replies", "kind"),
    [
        ([THROTTLED, OK], type(None)),
        ([None], TransientError),  # the mail may have gone, so it is not sent again
        ([(500, "InternalFailure")], TransientError),
        ([(400, "MessageRejected")], TerminalError),
        ([(400, "AccountSuspendedException")], SetupError),
        ([(400, "LimitExceededException")] * 6, TransientError),
    ],
)
def test_only_a_call_that_surely_sent_nothing_is_repeated(monkeypatch, replies, kind):
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0.001)
    calls, error = send(replies)
    assert (len(calls), type(error)) == (len(replies), kind)


def test_more_than_fifty_recipients_go_in_parts_and_a_failure_names_who_was_reached():
    calls, error = send([OK, OK, (400, "MessageRejected")], recipients=120)
    assert list(map(len, calls)) == [50, 50, 20]
    assert (type(error), error.reached) == (PartlySent, calls[0] + calls[1])
