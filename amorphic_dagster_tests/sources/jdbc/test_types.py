"""Every type of a real server goes into the lake, and back into the server, unchanged."""

import pytest
import sqlalchemy as sa

POSTGRES = {
    "smallint": ["-32768", "32767"],
    "integer": ["-2147483648"],
    "bigint": ["9007199254740995", "-9223372036854775808"],
    "real": ["1.1", "3.4028235e38", "NaN", "1e-45"],
    "double precision": ["0.30000000000000004", "-Infinity", "NaN", "5e-324", "-0"],
    "numeric(10,2)": ["-12345678.90", "1.50"],
    "numeric(38,18)": ["99999999999999999999.999999999999999999", "0.000000000000000001"],
    "numeric(60,5)": ["1234567890123456789012345678901234567890123456789012345.12345"],
    "numeric": ["1.500", "NaN", "Infinity", "1e-50", "1e60"],
    "money": ["-92233720368547758.08"],
    "boolean": ["true", "false"],
    "text": ["", "NULL", ' a\r\nb\t\\ "é😀', "00420"],
    "varchar(5)": ["ab "],
    "char(5)": ["ab"],
    '"char"': ["x"],
    "name": ["n"],
    "bytea": ["\\x00ff", "\\x"],
    "date": ["0001-01-01", "9999-12-31"],
    "timestamp": ["9999-12-31 23:59:59.999999", "0001-01-01 00:00:00"],
    "timestamp(0)": ["2024-03-31 02:30:00"],
    "timestamptz": ["2024-10-27 02:30:00.000001+05:45", "1800-01-01 00:00:00+00"],
    "time": ["23:59:59.999999", "00:00:00"],
    "timetz": ["10:00:00.5+05:30", "10:00:00-08"],
    "interval": ["1 year -2 mons 3 days 04:05:06.000007"],
    "uuid": ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"],
    "json": ['{"b": 1.10,  "b": 2}', "null"],
    "jsonb": ['{"n": 12345678901234567890.123}'],
    "jsonpath": ["$.a"],
    "xml": ["<a>é</a>"],
    "integer[]": ["{1,NULL}", "{}", "[0:1]={1,2}"],
    "text[][]": ['{{"a,b",""},{NULL,"NULL"}}'],
    "timestamptz[]": ['{"2024-01-01 00:00:00+01"}'],
    "inet": ["10.0.0.1", "::1/64"],
    "cidr": ["10.0.0.0/8"],
    "macaddr": ["08:00:2b:01:02:03"],
    "macaddr8": ["08:00:2b:01:02:03:04:05"],
    "bit(3)": ["010"],
    "varbit": ["00"],
    "point": ["(0.1,2)"],
    "line": ["{1,2,3}"],
    "lseg": ["[(0,0),(1,1)]"],
    "box": ["(1,1),(0,0)"],
    "path": ["[(0,0),(1,1)]"],
    "polygon": ["((0,0),(1,1),(1,0))"],
    "circle": ["<(0,0),1>"],
    "tsvector": ["a:1 b:2"],
    "tsquery": ["a & b"],
    "int4range": ["[1,5)", "empty"],
    "tstzrange": ["[2024-01-01,)"],
    "nummultirange": ["{[1,2),[3,4.5]}"],
    "oid": ["4294967295"],
    "pg_lsn": ["16/B374D848"],
    "pg_snapshot": ["10:20:14"],
    "mood": ["sad"],
    "pair": ["(,)", '(1,"a b")'],
    "price": ["1.25"],
}
MARIADB = {
    "tinyint": ["-128"],
    "tinyint(1)": ["2", "0"],
    "tinyint unsigned": ["255"],
    "smallint unsigned": ["65535"],
    "mediumint": ["-8388608"],
    "int unsigned": ["4294967295"],
    "int(6) zerofill": ["42"],
    "bigint": ["-9223372036854775808"],
    "bigint unsigned": ["18446744073709551615"],
    "decimal(10,2)": ["-1.50"],
    "decimal(65,30)": ["12345678901234567890123456789012345.123456789012345678901234567890"],
    "float": ["1.2345678", "16777216", "3.4e38"],
    "float(12,2)": ["1234567.88"],
    "double": ["0.30000000000000004e0", "1.7976931348623157e308"],
    "double(20,2)": ["0.1"],
    "bit(1)": ["b'1'"],
    "bit(64)": ["18446744073709551615"],
    "year": ["2155", "0"],
    "date": ["'0001-01-01'", "'9999-12-31'"],
    "datetime(6)": ["'9999-12-31 23:59:59.999999'"],
    "timestamp(3) null": ["'2024-10-27 02:30:00.123'"],
    "time(6)": ["'23:59:59.999999'"],
    "char(5)": ["'ab'"],
    "varchar(20)": ["''", "'NULL'", "'é😀 '"],
    "varchar(5) character set latin1": ["'é'"],
    "varchar(5) collate utf8mb4_bin": ["'é'"],
    "longtext": ["'a\\r\\n\\0b'"],
    "binary(3)": ["x'00ff'"],
    "varbinary(5)": ["'abc'", "''"],
    "longblob": ["x'c328'"],
    "enum('a','b c')": ["'b c'"],
    "set('a','b')": ["'a,b'", "''"],
    "json": ["'{\"n\": 1.10}'"],
    "uuid": ["'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'"],
    "inet4": ["'10.0.0.1'"],
    "inet6": ["'::1'"],
    "point": ["point(0.1, 2)"],
    "geometry": ["st_geomfromtext('LINESTRING(0 0,1 1)', 4326)"],
}


def load_everything(project, shop, database, types, literal):
    """The lake's rows. The last is all nulls."""
    columns = ", ".join(f"c{number} {kind}" for number, kind in enumerate(types))
    database(f"create table t (id integer, {columns})", f"create table back (id integer, {columns})")
    for row in range(max(map(len, types.values())) + 1):
        cells = (literal(values[row]) if row < len(values) else "null" for values in types.values())
        database(f"insert into t values ({row}, {', '.join(cells)})")
    shop(database, tables=["t"])
    assert "ready" in project("datasource", "prepare", "shop").out
    project("check")
    project.run("shop")
    return project.query("select columns(*)::varchar from shop.t order by id")


def put_back(database, rows, cell):
    with database.engine.connect() as connection:
        for row in rows:
            places = ", ".join(cell(name) for name in row)
            connection.execute(sa.text(f"insert into back values ({places})"), row)


def test_every_postgres_type(project, shop, postgres):
    name = postgres("select current_database()")[0][0]
    postgres(
        "create type mood as enum ('sad')",
        "create type pair as (n integer, t text)",
        "create domain price as numeric(6,2)",
        *(
            f"alter database {name} set {setting}"
            for setting in ("timezone = 'Asia/Kathmandu'", "datestyle = 'SQL, DMY'", "bytea_output = escape")
        ),
    )
    rows = load_everything(project, shop, postgres, POSTGRES, lambda value: f"$v${value}$v$")
    kinds = {"id": "integer"} | {f"c{number}": kind for number, kind in enumerate(POSTGRES)}
    put_back(postgres, rows, lambda name: f"cast(cast(:{name} as text) as {kinds[name]})")
    assert postgres("select back::text from back order by id") == postgres("select t::text from t order by id")
    lake = dict(zip(["id", *POSTGRES], project.column("select column_type from (describe shop.t)"), strict=True))
    assert [lake[kind] for kind in ("numeric(10,2)", "price", "bigint", "timestamptz", "numeric")] == [
        "DECIMAL(10,2)",
        "DECIMAL(6,2)",
        "BIGINT",
        "TIMESTAMP WITH TIME ZONE",
        "VARCHAR",
    ]
    assert rows[0][f"c{list(POSTGRES).index('char(5)')}"] == "ab   "


def test_every_mariadb_type(project, shop, mariadb):
    mariadb("set global time_zone = '+05:45'")
    try:
        rows = load_everything(project, shop, mariadb, MARIADB, str)
    finally:
        mariadb("set global time_zone = '+00:00'")
    kinds = {"id": "int"} | {f"c{number}": kind for number, kind in enumerate(MARIADB)}

    def cell(name):
        if any(word in kinds[name] for word in ("binary", "blob", "point", "geometry")):
            return f"unhex(substr(:{name}, 3))"
        if kinds[name].startswith(("bit", "year")):
            return f"cast(:{name} as unsigned)"
        return f"replace(:{name}, '+00', '')" if kinds[name].startswith("timestamp") else f":{name}"

    put_back(mariadb, rows, cell)
    for name, kind in kinds.items():
        differing = mariadb(
            f"select t.{name}, back.{name} from t join back using (id) where not t.{name} <=> back.{name}"
        )
        assert differing == [], kind
    assert len(mariadb("select id from back")) == len(mariadb("select id from t"))


@pytest.mark.parametrize(
    ("database", "kind", "value", "declared", "reason"),
    [
        ("postgres", "timestamptz", "infinity", "timestamptz", "'10000-01-01"),
        ("postgres", "date", "-infinity", "date", "'10000-01-01"),
        ("postgres", "numeric", "1.999", "decimal(10,2)", "more decimal places"),
        ("postgres", "numeric", "NaN", "decimal(10,2)", "not a number"),
        ("mariadb", "datetime", "0000-00-00 00:00:00", "timestamp", "not a valid timestamp"),
        ("mariadb", "time", "-838:59:59", "time", "not a valid time"),
        ("mariadb", "tinyint(1)", "2", "boolean", "not true or false"),
        ("mariadb", "bigint unsigned", "18446744073709551615", "bigint", "out of the range"),
        ("sqlite", "integer", "many", "integer", "not a number"),
        ("sqlite", "integer", "1.5", "integer", "not a whole number"),
    ],
    indirect=["database"],
)
def test_a_value_that_its_column_cannot_hold_is_refused_and_fits_text(
    project, shop, database, kind, value, declared, reason
):
    database(f"create table orders (v {kind})", f"insert into orders values ('{value}')")
    shop(database)
    project.dataset("shop.orders", {"v": declared}, update="reload")
    assert reason in project("run", "shop", code=1).text
    project.dataset("shop.orders", {"v": "varchar"}, update="reload")
    project.run("shop")
    assert project.column("from shop.orders") == [value]


def test_empty_text_is_not_null_whatever_null_values_says(project, shop, sqlite):
    sqlite("create table orders (id, v)", "insert into orders values (1, ''), (2, null), (3, 'NULL'), (4, x'00ff')")
    shop(sqlite)
    project.dataset("shop.orders", {"id": "integer", "v": "varchar"}, update="reload", null_values=["NULL", ""])
    project.run("shop")
    assert project.column("select v from shop.orders order by id") == ["", None, "NULL", "\\x00ff"]


def test_check_refuses_columns_that_cannot_fit(project, shop, postgres):
    postgres("create table orders (a bytea, b timestamptz, c integer[], d numeric)")
    shop(postgres)
    columns = {"a": "integer", "b": "timestamp", "c": "integer", "d": "decimal(10,2)"}
    project.dataset("shop.orders", columns, update="reload")
    said = project("check", code=2).out
    assert "datasources/shop.yaml:" in said
    assert [name for name in columns if f"'{name}' is" in said] == ["a", "b", "c"]
    assert "use timestamptz" in said
