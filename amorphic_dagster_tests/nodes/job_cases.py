"""What the tests of jobs share."""

TABLE = {"id": "integer"}
BOTH = {"reads": ["d.a"], "writes": ["d.b"]}
_VALUES = {
    "smallint": "-5",
    "bigint": "9007199254740995",
    "real": "0.1",
    "double precision": "0.30000000000000004",
    "decimal(38,10)": "1234567890123456789012345678.0000000001",
    "varchar": "00420",
    "date": "0001-01-01",
    "timestamp": "9999-12-31 23:59:59.999999",
    "timestamptz": "1500-01-01 10:00:00+05:30",
    "time": "10:00:00.25",
    "timetz": "10:00:00-03:30",
    "boolean": "false",
}
EVERY_TYPE = {"id": "integer", **{f"c{number}": name for number, name in enumerate(_VALUES)}}
EVERY_TYPE_CSV = f"{','.join(EVERY_TYPE)}\n1,{','.join(_VALUES.values())}\n2{',' * len(_VALUES)}\n"


def with_one_input(project):
    for name in ("d.a", "d.b"):
        project.dataset(name, TABLE)
    project.upload("d.a", "1.csv", "id\n1\n")
    return project


def output(project):
    return project.column("select id from d.b order by id")


def failure(project, *arguments):
    return project.run(*arguments, code=1)["properties"]["error"]
