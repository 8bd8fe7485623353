import subprocess
import sys

import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from amorphic_dagster.lake.ledger.database import Ledger, upgrade
from amorphic_dagster.lake.ledger.schema import REVISION, head, metadata

CELLS = {
    "bigint": "1",
    "decimal(5,2)": "1.5",
    "double": "0.30000000000000004",
    "varchar(9)": '"a,b"',
    "boolean": "true",
    "date": "2024-01-05",
    "time": "10:00:00",
    "timestamp": "",
    "timestamptz": "2024-01-05T10:00:00Z",
}


def test_a_first_upload_of_clean_files_imports_no_heavy_library_that_it_does_not_need(project):
    columns = {f"c{number}": kind for number, kind in enumerate(CELLS)}
    project.dataset("d.t", columns)
    for name in "ab":
        project.write(f"in/{name}.csv", f"{','.join(columns)}\n{','.join(CELLS.values())}\n")
    command = [sys.executable, "-X", "importtime", *project.command("upload", "d.t", project.root / "in")[1:]]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert imported & {"pyarrow", "pandas", "alembic", "dagster", "duckdb", "boto3"} == {"pyarrow"}


def test_a_new_ledger_is_what_the_migrations_would_build(tmp_path):
    Ledger(f"sqlite:///{tmp_path}/new.db").close()
    migrated = sa.create_engine(f"sqlite:///{tmp_path}/migrated.db")
    with migrated.begin() as connection:
        upgrade(connection)
    for engine in (migrated, sa.create_engine(f"sqlite:///{tmp_path}/new.db")):
        with engine.connect() as connection:
            context = MigrationContext.configure(connection, opts={"compare_server_default": True})
            assert (context.get_current_revision(), compare_metadata(context, metadata)) == (REVISION, [])
            seq, arrivals, ledger_id, swept_until = connection.execute(sa.select(head)).one()
            assert (seq, arrivals, len(ledger_id), swept_until) == (0, 0, 8, 0)


def test_a_new_ledger_on_postgresql_takes_files(project, postgres):
    project.settings(ledger=postgres.url)
    project.dataset("d.t", {"id": "integer"})
    for number in range(3):
        project.write(f"in/{number}.csv", f"id\n{number}\n")
    project("upload", "d.t", project.root / "in")
    project.upload("d.t", "1.csv", "id\n7\n", "--replace")
    assert project.column("from d.t order by id") == [0, 2, 7]
