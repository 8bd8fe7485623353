"""Titles, repeated headers, totals and skipped rows, which text files and sheets share."""

import gzip

import pyarrow as pa
import pytest

from amorphic_dagster.errors import BadFile
from amorphic_dagster.formats.readers import open_source
from amorphic_dagster_tests.formats.samples import dataset, read, xlsx

COLUMNS = {"id": "integer", "amount": "double precision", "note": "varchar"}
NAMED = {"item": "varchar", "amount": "double precision", "note": "varchar"}


@pytest.fixture(params=["csv", "gzip", "xlsx"])
def load(request, tmp_path):
    def load(text, columns=COLUMNS, **keys):
        content = gzip.compress(text.encode()) if request.param == "gzip" else text.encode()
        if request.param == "xlsx":
            content, keys["file_type"] = xlsx(*(line.split(",") for line in text.splitlines())), "xlsx"
        (tmp_path / "file").write_bytes(content)
        return read(tmp_path / "file", dataset(columns, **keys))

    return load


@pytest.mark.parametrize("above", ["20,1.5,\n21,2.5,\n", "20,,\n", "20,1.5\n", ",1.5,\n", "20,oops,x\n"])
def test_a_row_above_the_header_that_could_be_data_rejects_the_file(load, above):
    with pytest.raises(BadFile, match=r"1 is above the header.*skip_header_row_count"):
        load(above + "id,amount,note\n22,1,x\n")


@pytest.mark.parametrize("title", ["Orders\n", "Orders,,\n\n", "Year,2024,\n", "Exported,today\nby,us\n", ",,Draft\n"])
def test_a_title_is_passed_over(load, title):
    assert load(title + "id,amount,note\n22,1,x\n") == [(22, 1, "x")]


@pytest.mark.parametrize("again", ["sku,bin", "bin,sku", "\ufeffSKU, Bin"])
def test_a_second_header_rejects_the_file(load, again):
    with pytest.raises(BadFile, match="3 repeats the header"):
        load(f"sku,bin\na,b\n{again}\nc,d\n", {"sku": "varchar", "bin": "varchar"})


@pytest.mark.parametrize("last", ["Total,4,", "Grand total:,9,", "TOTAL,4,x", "Total sales,4,", ",4,"])
def test_a_closing_total_is_neither_loaded_nor_dropped_unasked(load, last):
    text = f"item,amount,note\na,1.5,x\nb,2.5,y\n{last}\n"
    with pytest.raises(BadFile, match=r"4 looks like a total.*skip_footer_row_count"):
        load(text, NAMED)
    assert len(load(text, NAMED, skip_footer_row_count=1)) == 2
    assert len(load(text, NAMED, skip_footer_row_count=0)) == 3


@pytest.mark.parametrize("last", ["Total,7,oil", "c,4,", ",7,", "c,1,total", "Colgate Total,3,"])
def test_a_last_row_that_only_resembles_a_total_is_data(load, last):
    assert len(load(f"item,amount,note\na,1.5,x\nb,2.5,y\n{last}\n", NAMED)) == 3


def test_row_counts_include_the_header_as_in_amorphic(load):
    text = "id,amount,note\n" + "".join(f"{number},1,x\n" for number in range(1, 31))
    rows = load(text, SkipRowCount={"header": 10, "footer": 5})
    assert [row[0] for row in rows] == list(range(10, 26))


def test_skipped_rows_may_have_any_shape(load):
    text = '2024,1,x\nid,amount,note\nunit\n1,2,x\n\n"End,of,the,report\n\n,,\n'
    assert load(text, skip_header_row_count=3, skip_footer_row_count=2) == [(1, 2, "x")]


def test_without_a_header_fields_are_taken_in_order(load):
    assert load("a,b,c\n1,2,x\n", has_header=False, skip_header_row_count=1) == [(1, 2, "x")]
    with pytest.raises(BadFile, match="is a header"):
        load("id,amount,note\n1,2,x\n", has_header=False)


def test_field_order_names_the_fields_of_a_file_with_no_header(load):
    keys = {"has_header": False, "field_order": ["Note", "old", "id", "amount"]}
    assert load("x,gone,1,2\n", extra_columns="ignore", **keys) == [(1, 2, "x")]
    with pytest.raises(BadFile, match=r"`field_order`: d.t has no column 'old'"):
        load("x,gone,1,2\n", **keys)
    with pytest.raises(BadFile, match="`field_order`: there is no column note"):
        load("2,1\n", has_header=False, field_order=["amount", "id"])


def test_a_column_that_field_order_lacks_may_be_supplied(tmp_path):
    (tmp_path / "file").write_text("2,1\n")
    source = open_source(tmp_path / "file", dataset(COLUMNS, has_header=False, field_order=["amount", "id"]), ["note"])
    assert [pa.table(batch.columns).to_pylist() for batch in source.batches()] == [[{"amount": "2", "id": "1"}]]


def test_header_names_map_what_no_column_can_be_called(load):
    assert load("id,金额,%\n1,2,x\n", header_names={"amount": "金额", "note": "%"}) == [(1, 2, "x")]


def test_the_fingerprint_follows_only_keys_that_change_values():
    def of(**keys):
        return dataset(COLUMNS, **keys).reading_fingerprint()

    assert of() == of(extra_columns="ignore", encoding="UTF8", skip_footer_row_count=0) == of(file_type="parquet")
    assert of(file_type="parquet", delimiter=",") == of()
    assert of(null_values=["a", "b"]) == of(null_values=["b", "", "a"])
    changed = [{"null_values": []}, {"date_format": "%d/%m/%Y"}, {"skip_header_row_count": 2}, {"delimiter": ";"}, {}]
    assert len({of(**keys) for keys in changed}) == len(changed)
