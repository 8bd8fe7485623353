def test_a_rejection_is_mailed_once(project):
    project.dataset("d.t", {"id": "integer"}, notify=["a@example.com", "b@example.com"])
    project.upload("d.t", "good.csv", "id\n1\n")
    assert project.mails() == []
    for _ in range(2):
        project.upload("d.t", "bad.csv", "id\nx\n", code=1)
        project("process", "d.t")
    (mail,) = project.mails()
    assert (mail["To"], mail["Subject"]) == ("a@example.com, b@example.com", "d.t rejected 1 file")
    assert "bad.csv: row 1 (line 2), column id: 'x'" in mail.get_content()
    project.drop("d.t", "b.csv", "id\ny\n")
    project.drop("d.t", "c.csv", "id\nz\n")
    project("process", "d.t", code=1)
    assert sorted(mail["Subject"] for mail in project.mails()) == ["d.t rejected 1 file", "d.t rejected 2 files"]


def test_a_mail_that_fails_stops_no_load_and_is_sent_later(project):
    project.dataset("d.t", {"id": "integer"}, notify="a@example.com")
    blocked = project.write("lake/outbox", "a file where the folder should be")
    assert "will be tried again" in project.upload("d.t", "bad.csv", "id\nx\n", code=1).err
    project.upload("d.t", "good.csv", "id\n1\n")
    assert project.statuses("d.t") == [("bad.csv", "failed"), ("good.csv", "completed")]
    blocked.unlink()
    project("process", "d.t")
    assert len(project.mails()) == 1
