"""Sort and distribution keys, and what Redshift's loads leave on S3."""

from amorphic_dagster_tests.warehouse.clients import only

pytestmark = only("redshift")
COLUMNS = {"Id": "integer", "name": "varchar(5)", "n": "integer"}


def test_keys_are_edited_without_loading_again(site, redshift, bucket):
    site.define(COLUMNS, DistKey="Id", SortKeys=["name", "Id"])
    site.upload("a.csv", "id,name,n\n1,a,1\n")
    assert redshift.layout == {"style": "KEY", "key": "id", "kind": "COMPOUND", "sort": '"name", "id"'}
    redshift.statements.clear()
    site.define(COLUMNS, dist_type="all", sort_keys=["n"])
    site.project("publish")
    site.project("publish")
    assert [sql.partition('"t" ')[2] for sql in redshift.statements if sql.startswith(("ALTER", "COPY", "DEL"))] == [
        "ALTER DISTSTYLE ALL",
        'ALTER COMPOUND SORTKEY ("n")',
    ]
    assert not [item for item in bucket.objects.filter(Prefix="lake/redshift") if item.size]


def test_a_key_column_can_change_its_type(site, redshift):
    site.define(COLUMNS, dist_key="id", sort_keys=["id"])
    site.upload("a.csv", "id,name,n\n1,a,1\n")
    before = dict(redshift.layout)
    site.define(COLUMNS | {"Id": "bigint"}, dist_key="id", sort_keys=["id"])
    site.upload("b.csv", f"id,name,n\n{2**40},b,1\n")
    assert (redshift.layout, site.sql(f"select max(id) from {site.table}")) == (before, [(2**40,)])


def test_interleaved_keys_need_a_new_table(site, redshift):
    site.define(COLUMNS, sort_type="interleaved", sort_keys=["id", "n"])
    site.upload("a.csv", "id,name,n\n1,a,1\n")
    site.define(COLUMNS, sort_keys=["id"])
    assert "amorphic unpublish" in site.project("publish", code=1).err
    site.project("unpublish", site.table, "--yes")
    site.project("publish")
    assert (redshift.layout["kind"], site.rows()) == ("COMPOUND", [(1, "a", 1)])


def test_a_local_lake_stages_on_s3_with_its_role(site, redshift, bucket):
    url, role = site.sql.url.replace("postgresql", "jdbc:redshift"), "arn:aws:iam::123456789012:role/loader"
    site.project.settings(warehouse={"url": url, "staging": f"s3://{bucket.name}/stage/", "iam_role": role})
    site.define(COLUMNS)
    site.upload("a.csv", "id,name,n\n1,a,1\n")
    (copy,) = (sql for sql in redshift.statements if sql.startswith("COPY"))
    assert f"'s3://{bucket.name}/stage/redshift/" in copy and role in copy
    assert site.sync()["properties"]["sync.rows_synced"] == "1"


def test_parallel_copy_can_be_turned_off(site, bucket):
    site.define(COLUMNS)
    site.upload("a.csv", "id,name,n\n1,a,1\n2,b,2\n")
    for in_parallel, files in ((True, 2), (False, 1)):
        site.sync(is_parallel_copy_enabled=in_parallel)
        assert sum(item.size > 0 for item in bucket.objects.filter(Prefix="lake/exports")) == files + 1
