"""Outside readers see the rows that `amorphic query` sees."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

from amorphic_dagster_tests.open_tables import readers

COLUMNS = {"id": "integer", "note": "varchar"}
LATEST = {"update": "latest_record", "record_keys": ["id"], "latest_record_indicator": "at"}


def test_append_delete_restore_rebuild_and_column_changes(table):
    project = table.project
    table.define(COLUMNS, partition_keys=["note", "region"])
    project("publish")
    table.agrees(0)
    table.upload("a.csv", "id,note\n1,x\n2,y\n", "--partition", "region=north")
    table.upload("b.csv", "id,note\n3,\n", "--partition", "region=south")
    project.upload("sales.orders", "bad.csv", "id,note\nnine,z\n", "--partition", "region=south", code=1)
    table.agrees(3)
    assert not [name for name in table.objects() if "/copies/" in name]
    project("delete", "sales.orders", "a.csv", "--yes")
    table.agrees(1)
    project("restore", "sales.orders", "a.csv", "--yes")
    table.agrees(3)

    table.define({"id": "decimal(12,1)", "note": "varchar", "day": "date"}, partition_keys=["note", "region"])
    table.upload("c.csv", "id,note,day\n4.5,z,2026-01-02\n", "--partition", "region=east")
    table.agrees(4)
    project("rebuild", "sales.orders", "--yes")
    table.agrees(4)
    table.define({"id": "varchar", "day": "date"}, partition_keys=["region"])
    project("rebuild", "sales.orders", "--yes")
    table.agrees(4)
    assert not [name for name in table.objects() if "/copies/" in name]


def test_reload(table):
    table.define(COLUMNS, update="reload")
    for number, files in enumerate(({"a": "1,x\n", "b": "2,y\n"}, {"c": "3,z\n4,z\n", "d": "5,z\n", "e": ""})):
        for name, rows in files.items():
            table.project.write(f"reload{number}/{name}.csv", f"id,note\n{rows}")
        table.project("upload", "sales.orders", table.project.root / f"reload{number}")
        table.agrees(2 + number)


def test_latest_record_and_permanent_deletion(table):
    project = table.project
    table.define(COLUMNS | {"at": "integer"}, **LATEST)
    table.upload("a.csv", "id,note,at\n1,old,1\n2,secret,1\n")
    table.upload("b.csv", "id,note,at\n1,new,2\n3,stale,1\n3,kept,2\n")
    table.agrees(3)
    project("delete", "sales.orders", "b.csv", "--yes")
    table.agrees(2)
    project("restore", "sales.orders", "b.csv", "--yes")
    table.agrees(3)
    assert any("/copies/" in name for name in table.holding("secret"))

    project("delete", "sales.orders", "a.csv", "--yes")
    project("trash", "sales.orders", "--empty", "--yes")
    table.agrees(2)
    assert table.holding("secret") == []
    project("delete", "sales.orders", "b.csv", "--permanent", "--yes")
    table.agrees(0)
    assert table.holding("kept") == []


def test_every_type(table):
    cells = {
        "smallint": ("-32768", -32768),
        "integer": ("7", 7),
        "bigint": ("9223372036854775807", 2**63 - 1),
        "real": ("1.5", 1.5),
        "double": ("0.1", 0.1),
        "decimal(5,2)": ("-0.50", Decimal("-0.5")),
        "decimal(38,10)": (
            "1234567890123456789012345678.0123456789",
            Decimal("1234567890123456789012345678.0123456789"),
        ),
        "varchar(3)": ("äö", "äö"),
        "char(4)": ("ab", "ab"),
        "date": ("0001-01-01", date(1, 1, 1)),
        "timestamp": ("9999-12-31 23:59:59.999999", datetime.max),
        "timestamptz": ("2026-01-01T01:00:00+01:00", datetime(2026, 1, 1, tzinfo=UTC if table.iceberg else None)),
        "time": ("01:02:03.000004", "01:02:03.000004" if table.database else time(1, 2, 3, 4)),
        "timetz": ("01:02:03+02:00", "01:02:03+02:00"),
        "boolean": ("true", True),
    }
    names = [f"C{place}" for place in range(len(cells))]
    table.define(dict(zip(names, cells, strict=True)))
    texts, values = zip(*cells.values(), strict=True)
    table.upload("a.csv", f"{','.join(names)}\n{','.join(texts)}\n7{',' * (len(cells) - 1)}\n")
    found = table.read()
    assert found.column_names == ([name.lower() for name in names] if table.database else names)
    assert [tuple(row.values()) for row in found.to_pylist()] == [values, (7, *[None] * (len(cells) - 1))]


def test_filters_skip_files_and_lose_no_row(laptop):
    laptop.define({"id": "integer", "note": "varchar", "ratio": "double"}, partition_keys=["region"])
    laptop.upload("a.csv", f"id,note,ratio\n1,a,1\n2,{'z' * 5000},\n", "--partition", "region=north")
    laptop.upload("b.csv", "id,note,ratio\n3,,2\n", "--partition", "region=south")
    table = readers.iceberg_in_folder(laptop.project, "sales.orders")
    assert len(list(table.scan("region == 'south'").plan_files())) == 1
    for condition, ids in {"region == 'south'": [3], "note > 'y'": [2], "note is null": [3], "ratio > 1": [3]}.items():
        assert table.scan(condition).to_arrow()["id"].to_pylist() == ids


def test_many_commits_keep_few_manifests_and_one_snapshot(laptop):
    laptop.define(COLUMNS)
    for number in range(18):
        laptop.upload(f"{number}.csv", f"id,note\n{number},x\n")
    laptop.agrees(18)
    table = readers.iceberg_in_folder(laptop.project, "sales.orders")
    (snapshot,) = table.snapshots()
    assert len(snapshot.manifests(table.io)) == 2
