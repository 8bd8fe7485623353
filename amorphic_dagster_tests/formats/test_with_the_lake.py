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


def test_a_date_widens_to_a_timestamp_without_a_rebuild(project):
    days = ["0001-01-01", "2024-02-29", "9999-12-31"]
    project.dataset("d.t", {"v": "date"})
    for day in days:
        project.upload("d.t", f"{day}.csv", f"v\n{day}\n")
    project.dataset("d.t", {"v": "timestamp"})
    project.upload("d.t", "b.csv", "v\n2024-02-29 10:00\n")
    assert project.column("from d.t where hour(v) = 0 order by v") == [f"{day}T00:00:00" for day in days]
    for condition, count in {"= '2024-02-29'": 1, "< '2024-02-29 09:00'": 2, ">= '2024-02-29 09:00'": 2}.items():
        assert project.column(f"select count(*) from d.t where v {condition}") == [count]
