"""What the lake builds on the readers works for every format."""

import pytest

from amorphic_dagster_tests.formats.samples import parquet, xlsx


@pytest.mark.parametrize(
    ("file_type", "content"),
    [
        ("json", '{"v": 1.25}{"v": 1.999}'),
        ("xlsx", xlsx(["v"], [1.25], [1.999])),
        ("parquet", parquet({"v": [1.25, 1.999]})),
    ],
    ids=["json", "xlsx", "parquet"],
)
def test_a_bad_row_is_set_aside_and_a_rebuild_brings_it_back(project, file_type, content):
    project.dataset("d.t", {"v": "decimal(5,2)"}, file_type=file_type, bad_rows="set_aside")
    project.upload("d.t", f"a.{file_type}", content)
    assert project.column("select v from d.t") == ["1.25"]
    project.dataset("d.t", {"v": "varchar", "added": "date"}, file_type=file_type, bad_rows="set_aside")
    project("rebuild", "d.t")
    assert project.rows("select * from d.t") == [("1.25", None), ("1.999", None)]
