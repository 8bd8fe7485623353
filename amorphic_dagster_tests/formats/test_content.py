"""A file is what its bytes say, whatever its name."""

import contextlib
import gzip
import random

import pytest

from amorphic_dagster.errors import BadFile
from amorphic_dagster.formats.readers import check_content, open_source
from amorphic_dagster_tests.formats.samples import dataset, parquet, xlsx, zipped
from amorphic_dagster_tests.formats.test_excel import xls

FILES = {
    "pdf": b"%PDF-1.7\nand nothing that a reader could use",
    "png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    "jpg": b"\xff\xd8\xff\xe0\0\x10JFIF",
    "mp3": b"ID3\x04\0\0\0\0\0\0",
    "wav": b"RIFF\x24\0\0\0WAVEfmt ",
    "mp4": b"\0\0\0\x18ftypmp42",
    "xlsx": xlsx(["v"], ["a"], [1.5]),
    "parquet": parquet({"v": ["a", "b"]}),
}


@pytest.mark.parametrize("file_type", [*FILES, "csv", "tsv", "json", "txt"])
def test_only_content_of_the_datasets_type_is_accepted(tmp_path, file_type):
    accepted = []
    for kind, content in FILES.items():
        (tmp_path / "a").write_bytes(content)
        with contextlib.suppress(BadFile):
            check_content(tmp_path / "a", dataset({}, file_type=file_type))
            accepted.append(kind)
    assert accepted == ([file_type] if file_type in FILES else [])


@pytest.mark.parametrize(
    ("file_type", "columns", "content", "words"),
    [
        ("pdf", None, zipped({"word/document.xml": ""}), "is docx, not pdf"),
        ("pdf", None, "plain words", "is not pdf"),
        ("pdf", None, "", "empty"),
        ("json", None, "a,b\n", "is not json"),
        ("csv", None, "<!DOCTYPE html><p>Sign in", "is html, not csv"),
        ("csv", {"v": "text"}, FILES["png"], "is png, not csv"),
        ("csv", {"v": "text"}, gzip.compress(FILES["png"]), "is gzipped png, not csv"),
        ("csv", {"v": "text"}, gzip.compress(b"v\n" * 9999)[:-9], "cut short"),
        ("xlsx", {"v": "text"}, "v\n1\n", "is not xlsx"),
        ("parquet", {"v": "text"}, FILES["parquet"][:-20], "cannot be read"),
    ],
    ids=range(10),
)
def test_the_rejection_says_what_the_file_is(project, file_type, columns, content, words):
    project.dataset("d.t", columns, file_type=file_type)
    assert words in project.upload("d.t", f"a.{file_type}", content, code=1).err


@pytest.mark.parametrize("content", [b"", b"ID3,PAR1\n", b"PAR1,PAR2\n", "café".encode("cp1252"), "a".encode("utf-16")])
def test_any_text_is_text(project, content):
    project.dataset("d.t", file_type="txt")
    project.upload("d.t", "a.txt", content)
    assert project.statuses("d.t") == [("a.txt", "completed")]


@pytest.mark.parametrize(
    ("file_type", "content"),
    [
        ("xlsx", FILES["xlsx"]),
        ("xlsx", xls(["v"], ["a"], [1.5])),
        ("parquet", FILES["parquet"]),
        ("json", b'[{"v": [1.5, "a"]}, {"v": null}]'),
        ("csv", gzip.compress(b"v\na\n", mtime=0)),
    ],
    ids=["xlsx", "xls", "parquet", "json", "gzip"],
)
def test_damage_anywhere_is_a_rejection_and_never_a_crash(tmp_path, file_type, content):
    chance, definition, rejected = random.Random(1), dataset({"v": "varchar"}, file_type=file_type), 0
    for _ in range(150):
        damaged = bytearray(content)
        damaged[chance.randrange(len(content))] = chance.randrange(256)
        (tmp_path / "a").write_bytes(damaged)
        try:
            list(open_source(tmp_path / "a", definition).batches())
        except BadFile:
            rejected += 1
    assert rejected
