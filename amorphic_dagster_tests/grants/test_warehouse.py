"""Published grants hold for real users of real servers."""

import sqlite3
import uuid
from contextlib import closing
from dataclasses import dataclass

import pytest
import sqlalchemy as sa
import yaml

from amorphic_dagster_tests.access import company
from amorphic_dagster_tests.database_servers import Database

NAMES = ("rita", "quinn", "nick", "outsider")


@dataclass
class Server:
    database: Database
    domain: str

    @property
    def is_postgres(self):
        return self.database.url.startswith("postgres")

    def role(self, name):
        return f"{name} \"'`%;{self.domain}"

    def account(self, name):
        quote = '"' if self.is_postgres else "`"
        return quote + self.role(name).replace(quote, 2 * quote) + quote

    def ask(self, name, sql):
        """The rows, or None if the server refuses."""
        url = self.database.engine.url.set(username=self.role(name), password="word")
        engine = sa.create_engine(url if self.is_postgres else url._replace(database=None), poolclass=sa.NullPool)
        with engine.connect() as connection:
            try:
                return [tuple(row) for row in connection.exec_driver_sql(sql)]
            except sa.exc.DBAPIError as error:
                assert "denied" in str(error)
                return None

    def people(self, project, **changes):
        people = yaml.safe_load(company.PEOPLE)
        for person in people:
            if person["name"] in NAMES:
                person |= changes.get(person["name"], {"warehouse_role": self.role(person["name"])})
        project.write("access/people.yaml", yaml.safe_dump(people))


def with_users(project, database):
    server = Server(database, f"d{uuid.uuid4().hex[:8]}")
    for name in NAMES:
        database(f"CREATE USER {server.account(name)} {'PASSWORD' if server.is_postgres else 'IDENTIFIED BY'} 'word'")
    project.settings(warehouse=database.url)
    server.people(project)
    return server


@pytest.fixture(params=["postgres", "mariadb"])
def server(request, project):
    return with_users(project, request.getfixturevalue(request.param))


def orders(project, server, *readers, **fields):
    ref, target = f"{server.domain}.orders", "redshift" if server.is_postgres else "auroramysql"
    project.dataset(
        ref,
        **{
            "columns": {"id": "integer"},
            "target": target,
            "update": "reload",
            "access": {"read_only": list(readers)},
            **fields,
        },
    )
    return ref


def test_grants_follow_the_policy_and_leave_those_of_others(project, server):
    ref = orders(project, server, "rita", "testers")
    assert f"grant SELECT on {ref} to rita" in project("access", "publish", "--dry-run").out
    project.upload(ref, "a.csv", "id\n1\n")
    everything = f"select * from {ref}"
    assert server.ask("rita", everything) is None
    server.database(f"GRANT SELECT ON {ref} TO {server.account('outsider')}")
    if server.is_postgres:
        server.database(f"GRANT USAGE ON SCHEMA {server.domain} TO {server.account('outsider')}")

    planned = project("access", "publish", "--dry-run").out.splitlines()
    done = project("access", "publish")
    assert done.out.splitlines()[:-1] == planned[:-1] and "grants of others let outsider" in done.err
    assert [server.ask(name, everything) for name in NAMES] == [[(1,)], [(1,)], None, [(1,)]]
    assert server.ask("rita", f"delete from {ref}") is None
    assert project("access", "publish").out == "0 changes made.\n"

    orders(project, server, "rita", "testers", columns={"note": "varchar", "id": "integer"})
    project.upload(ref, "b.csv", "id,note\n2,x\n")
    assert server.ask("rita", everything) == [("x", 2)]

    orders(project, server, "nick", "testers", columns={"note": "varchar", "id": "integer"})
    server.people(project, quinn={})
    project("access", "publish")
    assert [bool(server.ask(name, everything)) for name in NAMES] == [False, False, True, True]
    (project.root / f"datasets/{ref}.yaml").unlink()
    project("access", "publish")
    assert [bool(server.ask(name, everything)) for name in NAMES] == [False, False, False, True]
    with closing(sqlite3.connect(project.root / "lake/ledger.db")) as ledger:
        log = str(ledger.execute("select * from audit").fetchall())
    assert f"revoke SELECT on {ref} from nick" in log and "s3cret" not in log


def test_hidden_columns_stay_hidden_in_a_view_that_is_published(project, server):
    ref = f"{server.domain}.pay"
    company.staff(project, tags=[company.FULL, company.QA])
    columns = {"name": "varchar", "pay": "integer"}
    company.view(project, ref, "select name, salary + 1 as pay from hr.staff", columns, target="redshift")
    project.upload("hr.staff", "a.csv", company.ROWS)
    project.run(f"refresh.{ref}")
    project("access", "publish")
    assert len(server.ask("quinn", f"select * from {ref}")) == 2

    company.staff(project)
    project("access", "publish")
    assert server.ask("quinn", f"select name from {ref} order by 1") == [("Ada",), ("Bo",)]
    for sql in ("select * from {}", "select pay from {}", "select name from {} where pay > 0"):
        assert server.ask("quinn", sql.format(ref)) is None
    assert len(server.ask("rita", f"select * from {ref}")) == 2
    assert project("access", "publish").out == "0 changes made.\n"


def test_an_unknown_role_is_not_created_and_holds_up_no_other(project, server):
    ref = orders(project, server, "rita", "nick")
    server.people(project, nick={"warehouse_role": "public"})
    assert "no user or role public" in project("access", "publish", code=1).err
    assert server.ask("rita", f"select * from {ref}") == []
    assert server.ask("nick", f"select * from {ref}") is None


def test_nothing_is_granted_on_a_table_of_others(project, server):
    ref = orders(project, server, "rita")
    server.database(f"CREATE SCHEMA {server.domain}", f"CREATE TABLE {ref} (id integer)")
    assert "nothing is granted on it" in project("access", "publish", code=1).err
    assert server.ask("rita", f"select * from {ref}") is None


def test_a_tenant_is_granted_in_its_own_database(project, postgres):
    server = with_users(project, postgres)
    tenant = f"t{server.domain}"
    project.define("domains", server.domain, tenant=tenant)
    server.people(project, rita={"warehouse_role": server.role("rita"), "tenants": [tenant]})
    ref = orders(project, server, "rita")
    project("access", "publish", "--dry-run")
    assert postgres(f"select 1 from pg_database where datname = '{tenant}'") == []
    project("access", "publish")
    server.database = Database(postgres.url, sa.create_engine(postgres.engine.url.set(database=tenant)))
    assert [server.ask(name, f"select * from {ref}") for name in ("rita", "nick")] == [[], None]


def test_redshift_by_its_documented_views(project, postgres, bucket):
    """PostgreSQL stands in, with views of the names and columns that Redshift has."""
    server = with_users(project, postgres)
    ref = orders(project, server, "rita")
    project.upload(ref, "a.csv", "id\n1\n")
    postgres(
        "CREATE VIEW svv_roles AS SELECT 'analysts' AS role_name",
        """CREATE VIEW svv_relation_privileges AS SELECT table_schema AS namespace_name, table_name AS relation_name,
           privilege_type, grantee AS identity_name, 'user' AS identity_type, is_grantable = 'YES' AS admin_option
           FROM information_schema.table_privileges""",
        "CREATE VIEW svv_column_privileges AS SELECT *, '' AS column_name FROM svv_relation_privileges WHERE false",
        """CREATE VIEW svv_schema_privileges AS SELECT nspname AS namespace_name, privilege_type,
           pg_get_userbyid(grantee) AS identity_name, 'user' AS identity_type FROM pg_namespace, aclexplode(nspacl)""",
    )
    project.settings(
        warehouse={"url": postgres.url.replace("postgresql", "redshift"), "staging": f"s3://{bucket.name}"}
    )
    project("access", "publish")
    assert server.ask("rita", f"select * from {ref}") == [(1,)]
    assert project("access", "publish").out == "0 changes made.\n"
    server.people(project, rita={"warehouse_role": "analysts"})
    planned = project("access", "publish", "--dry-run").out
    assert f"revoke SELECT on {ref} from rita" in planned and f"grant SELECT on {ref} to analysts" in planned


def test_duckdb_says_that_it_enforces_nothing(project):
    project.write("access/people.yaml", company.PEOPLE)
    project.dataset("sales.orders", {"id": "integer"}, target="redshift", access={"read_only": ["rita"]})
    assert "DuckDB has no users or grants" in project("access", "publish").err
