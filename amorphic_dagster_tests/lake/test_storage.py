import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from amorphic_dagster.lake.ledger.schema import REVISION, metadata
from amorphic_dagster_tests.workspace import Workspace

TABLE = {"id": "integer"}


def test_the_migrations_build_the_schema_that_the_code_uses(local_project):
    project = local_project
    project("query", "select 1")
    with sa.create_engine(f"sqlite:///{project.root}/lake/ledger.db").connect() as connection:
        context = MigrationContext.configure(connection)
        assert (context.get_current_revision(), compare_metadata(context, metadata)) == (REVISION, [])


def test_a_ledger_from_a_newer_release_is_refused(project):
    project("query", "select 1")
    project.ledger("update alembic_version set version_num = '9999'")
    assert "newer" in project("query", "select 1", code=1).err


def test_data_survives_moving_the_project_and_changing_the_storage(local_project, bucket, tmp_path):
    project = local_project
    project.dataset("d.t", TABLE)
    project.upload("d.t", "a.csv", "id\n1\n")
    moved = Workspace(project.root.rename(tmp_path / "moved"))
    moved.settings(storage=f"s3://{bucket.name}/prefix")
    moved.upload("d.t", "b_1.csv", "id\n2\n")
    assert moved.column("select id from d.t order by id") == [1, 2]
    (original,) = bucket.objects.filter(Prefix="prefix/data/d/t/upload_date=")
    assert original.key.rpartition("/")[2].split("_", 3)[3] == "b_1.csv"


def test_a_missing_bucket_is_a_set_up_error_and_marks_no_file(project, bucket):
    project.settings(storage=f"s3://{bucket.name}-missing")
    project.dataset("d.t", TABLE)
    assert "check `storage`" in project.upload("d.t", "a.csv", "id\n1\n", code=1).err
    assert project.files("d.t") == []


def test_columns_may_be_added_and_widened_but_not_retyped(project):
    project.dataset("d.t", {"id": "smallint", "code": "varchar(5)"})
    project.upload("d.t", "a.csv", "id,code\n1,00420\n")
    project.dataset("d.t", {"note": "varchar", "ID": "decimal(9,2)", "code": "varchar"})
    assert project.query("select * from d.t") == [{"note": None, "ID": "1.00", "code": "00420"}]
    project.dataset("d.t", {"id": "smallint", "code": "integer"})
    assert "hold 'code' as varchar(5)" in project("query", "select * from d.t", code=2).err
