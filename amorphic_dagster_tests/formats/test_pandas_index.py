import pandas as pd
import pytest

FILTERED = pd.DataFrame({"v": [7, 8, 9]}, index=[0, 3, 4])


@pytest.mark.parametrize(
    ("columns", "rows"), [(["v"], [(7,), (8,), (9,)]), (["v", "index_level_0"], [(7, 0), (8, 3), (9, 4)])]
)
def test_row_numbers_are_passed_over_unless_they_are_declared(project, columns, rows):
    project.dataset("d.t", dict.fromkeys(columns, "integer"), file_type="parquet")
    project.upload("d.t", "a.parquet", FILTERED.to_parquet())
    assert project.rows("from d.t") == rows


@pytest.mark.parametrize("index", [pd.Index([0, 3, 4], name="id"), pd.date_range("2024-01-01", periods=3)])
def test_an_index_that_holds_data_is_not_dropped(project, index):
    project.dataset("d.t", {"v": "integer"}, file_type="parquet")
    assert "has no column" in project.upload("d.t", "a.parquet", FILTERED.set_axis(index).to_parquet(), code=1).text
