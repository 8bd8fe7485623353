import io
import zipfile
from datetime import date, timedelta

import pytest

from amorphic_dagster.examples.text_pdf import text_pdf
from amorphic_dagster.lake.catalog import metrics

TABLE = {"id": "integer"}


def docx(*paragraphs):
    body = "".join(f"<p><r><t>{text}</t></r></p>" for text in paragraphs)
    space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", f'<document xmlns="{space}"><body>{body}</body></document>')
    return data.getvalue()


def test_a_profile_is_exact(project):
    project.dataset("d.t", {"a": "varchar", "b": "varchar", "n": "decimal(20,2)", "day": "date"})
    lines = ["a,b,n,day", "NULL,x,,", ",x,,", '"p, q",r,,', 'p,"q, r",,', *["z,z,123456789012345678.91,2026-01-05"] * 3]
    project.upload("d.t", "a.csv", "\n".join([*lines, "z,z,-1,1999-12-31\n"]))
    profile = project("profile", "d.t", "--json").json
    assert (profile["files"], profile["rows"], profile["duplicate_rows"], len(profile["sample"])) == (1, 8, 2, 8)
    assert [(c["name"], c["missing"], c["min"], c["max"]) for c in profile["columns"]] == [
        ("a", 1, "NULL", "z"),
        ("b", 0, "q, r", "z"),
        ("n", 4, "-1.00", "123456789012345678.91"),
        ("day", 4, "1999-12-31", "2026-01-05"),
    ]


def test_profiles_and_previews_are_of_current_rows_also_through_a_view(project):
    keys = {"update": "latest_record", "record_keys": ["id"], "latest_record_indicator": "v"}
    project.dataset("d.t", {"id": "integer", "v": "integer"}, **keys)
    project.write("datasets/v.sql", 'select v * 10 "ten ""v""", [id] ids from d.t')
    project.define("datasets", "v", domain="d", view="v.sql")
    assert project("profile", "d.t", "--json").json["rows"] == 0
    project.upload("d.t", "a.csv", "id,v\n1,1\n1,2\n")
    assert project("preview", "d.t", "--json").json == [{"id": 1, "v": 2}]
    assert project("preview", "d.t", "a.csv", "-n", 1, "--json").json == [{"id": 1, "v": 1}]
    assert project("preview", "d.v", "--json").json == [{'ten "v"': 20, "ids": [1]}]
    assert [column["max"] for column in project("profile", "d.v", "--json").json["columns"]] == [20, [1]]
    assert [project("metrics", "d.t", "--json").json[key] for key in ("Rows", "DependentViews")] == [1, 1]


@pytest.mark.parametrize(
    ("kind", "name", "content", "lines"),
    [
        ("txt", "a.txt", "\ufeffé\r\ntwo\nthree", ["é", "two"]),
        ("pdf", "a.pdf", text_pdf(["one", "two", "three"]), ["one", "two"]),
        ("others", "a.docx", docx("one", "", "two", "three"), ["one", "two"]),
        ("others", "a.HTML", "<b>one</b>", ["<b>one</b>"]),
        ("others", "a.mov", b"\0\1", None),
    ],
    ids=lambda value: value if isinstance(value, str) and "." in value else "",
)
def test_a_files_preview(project, kind, name, content, lines):
    project.dataset("d.t", file_type=kind)
    project.upload("d.t", name, content)
    assert project("preview", "d.t", name, "-n", 2, "--json").json["lines"] == lines
    assert [file["name"] for file in project("preview", "d.t", "--json").json] == [name]


def test_a_rejected_file_can_be_previewed_and_does_not_steer_the_terminal(project):
    project.dataset("d.t", TABLE)
    project.upload("d.t", "a.csv", "id\n\x1b[2J\n", code=1)
    assert project("preview", "d.t", "a.csv").out == "id\n\\x1b[2J\n"


def test_metrics_count_files_rows_and_damage(project):
    project.dataset("d.t", TABLE, same_name="replace")
    project.upload("d.t", "a.csv", "id\n9\n")
    project.upload("d.t", "a.csv", "id\n1\n1\n2\n")
    project.upload("d.t", "b.csv", "id\n3\n")
    project.upload("d.t", "bad.csv", "id\nx\n", code=1)
    project.upload("d.t", "gone.csv", "id\n4\n")
    project("delete", "d.t", "gone.csv", "--yes")
    project.upload("d.t", "held.csv", "id\n5\n", "--hold")
    assert project("metrics", "d.t", "--json").json == {
        "Date": metrics.today().isoformat(),
        "FileCount": 2,
        "TotalFileSize": 14,
        "AvgFileSize": 7,
        "DatasetSize": "14 bytes",
        "TotalFiles": 5,
        "CompletedFiles": 2,
        "FailedFiles": 1,
        "DeletedFiles": 1,
        "PendingFiles": 1,
        "ProcessingFiles": 0,
        "CorruptedFiles": 0,
        "InconsistentFiles": 0,
        "DependentViews": 0,
        "AuthorizedGroups": 0,
        "AuthorizedUsers": 0,
        "Columns": 1,
        "Rows": 4,
        "DuplicateRows": 1,
        "PercentageOfDuplicateRows": 25.0,
    }
    first, second = (project.stored(file["location"]) for file in project.files("d.t")[:2])
    first.write_text("id\n")
    second.with_name("stray").write_bytes(b"")
    damaged = project("metrics", "d.t", "--json").json
    assert (damaged["CorruptedFiles"], damaged["InconsistentFiles"]) == (1, -1)
    for path in (second, second.with_name("stray")):
        path.unlink()
    assert project("metrics", "d.t", "--json").json["InconsistentFiles"] == 1
    assert project("metrics", "d.t", "--days", 9, "--json").json == []


def test_metrics_are_kept_once_a_day_for_a_year(project, monkeypatch):
    project.dataset("d.t", file_type="txt", enable_data_metrics_collection=True)
    start = date(2025, 1, 1)
    for number, day in enumerate((0, 1, 1, 365)):
        monkeypatch.setattr(metrics, "today", lambda day=day: start + timedelta(day))
        project.upload("d.t", f"{number}.txt", "x")
        project("metrics", "d.t")

    def kept(days):
        return [(day["Date"], day["FileCount"]) for day in project("metrics", "d.t", "--days", days, "--json").json]

    assert kept(10**12) == [("2025-01-02", 3), ("2026-01-01", 4)]
    assert kept(1) == [("2026-01-01", 4)]
    monkeypatch.setattr(metrics, "today", lambda: start)
    assert kept(1)[0] == ("2025-01-02", 3)  # the first day is gone, and not just left out


def test_metrics_and_previews_on_s3(project, bucket):
    project.dataset("d.t", file_type="txt", storage=f"s3://{bucket.name}/lake")
    project.upload("d.t", "a.txt", "one")
    assert project("preview", "d.t", "a.txt").out == "one\n"
    bucket.put_object(Key="lake/data/d/t/stray", Body=b"")
    assert project("metrics", "d.t", "--json").json["InconsistentFiles"] == -1
