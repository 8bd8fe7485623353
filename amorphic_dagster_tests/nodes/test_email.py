import pytest


def mail_node(**fields):
    return {"name": "mail", "type": "email", "to": "a@example.com", "subject": "s", "body": "b", **fields}


def test_fields_that_name_a_property_read_it(project):
    properties = {"email_to": "['a@example.com', '<b@example.com>']", "email_subject": "Grüße"}
    project.workflow(
        "w",
        mail_node(to="email_to", subject="email_subject", body="Run ${pipeline_execution_id}"),
        properties=properties,
    )
    run = project.run("w")
    (mail,) = project.mails()
    assert (mail["To"], mail["Subject"]) == ("a@example.com, b@example.com", "Grüße")
    assert run["run_id"] in mail.get_content()


@pytest.mark.parametrize("value", ["x\nBcc: c@example.com", "=?utf-8?q?x=0ABcc:_c@example.com?="])
def test_a_property_cannot_add_a_header(project, value):
    project.workflow("w", mail_node(subject="${text}"))
    project.run("w", "-p", f"text={value}")
    project.workflow("w", mail_node(to="a@example.com${text}"))
    project.run("w", "-p", f"text={value}", code=1)
    assert [(mail["To"], mail["Bcc"]) for mail in project.mails()] == [("a@example.com", None)]


def test_a_missing_property_fails_a_node_but_not_the_alert_behind_it(project):
    alert = mail_node(name="alert", subject="${failed_nodes} failed", body="${count}; ${error}")
    project.workflow("w", mail_node(body="${count}"), alert, graph={"mail": {"failure": ["alert"]}})
    run = project.run("w", code=1)
    assert (run["status"], run["nodes"]) == ("failure", {"mail": "failure", "alert": "success"})
    (mail,) = project.mails()
    assert mail["Subject"] == "mail failed"
    assert mail.get_content().startswith("(not set); mail: the property 'count' is not set")
