"""The `readmission` example, from its files to a mail on a real SMTP server."""

import csv
import email
import email.policy
import json
import math
import re
import socket
from datetime import date

import pytest
from aiosmtpd.controller import Controller

from amorphic_dagster.examples.scaffold import create_project
from amorphic_dagster_tests.workspace import Workspace


class Inbox(list):
    is_down = False

    async def handle_DATA(self, server, session, envelope):
        if self.is_down:
            return "554 Not now"
        self.append(envelope)
        return "250 OK"


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    controller = Controller(Inbox(), hostname="127.0.0.1", port=port, ready_timeout=30)
    controller.start()
    yield controller
    controller.stop()


def risk(stay, model):
    days = (date.fromisoformat(stay["discharged"]) - date.fromisoformat(stay["admitted"])).days
    values = {"age": int(stay["age"]), "days_in_hospital": days, "earlier_stays": int(stay["earlier_stays"])}
    return 1 / (1 + math.exp(-model["intercept"] - sum(model["weights"][name] * values[name] for name in values)))


def test_the_wards_with_patients_at_risk_get_one_mail(tmp_path, server):
    create_project(tmp_path, "readmission")
    project = Workspace(tmp_path)
    project.settings(email={"backend": "smtp", "host": "127.0.0.1", "port": server.port})
    model = json.loads((tmp_path / "trained/readmission.json").read_text())
    # Training finds about the weights that the history was generated with.
    assert model["weights"] == pytest.approx({"age": 0.045, "days_in_hospital": 0.2, "earlier_stays": 0.9}, rel=0.3)
    stays = list(csv.DictReader((tmp_path / "incoming/discharges/2026-03-20.csv").read_text().splitlines()))
    at_risk = [stay for stay in stays if risk(stay, model) >= 0.5]
    assert 0 < len(at_risk) < len(stays)

    project("upload", "clinic.wards", tmp_path / "incoming/wards.csv")
    project("upload", "clinic.discharges", tmp_path / "incoming/discharges")
    # The first mail fails, and the next run, an ordinary one, makes up for it.
    server.handler.is_down = True
    assert project.run("readmissions", code=1)["nodes"]["notify"] == "failure"
    server.handler.is_down = False
    project.run("readmissions")
    assert dict(project.rows("select patient_id, risk from clinic.risks")) == pytest.approx(
        {stay["patient_id"]: risk(stay, model) for stay in stays}
    )
    [envelope] = server.handler
    assert set(envelope.rcpt_tos) == {f"{stay['ward']}@example.com" for stay in at_risk}
    body = email.message_from_bytes(envelope.content, policy=email.policy.default).get_content()
    assert sorted(re.findall(r"Patient (\d+)", body)) == [stay["patient_id"] for stay in at_risk]

    project.run("readmissions")
    assert server.handler[1].rcpt_tos == ["coordinator@example.com"]
