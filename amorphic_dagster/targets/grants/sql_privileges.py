"""How each kind of SQL warehouse lists its accounts, and who may read a table."""

from dataclasses import dataclass

from amorphic_dagster.targets.warehouse.postgres import IS_OURS, TABLE
from amorphic_dagster.targets.warehouse.session import Session


@dataclass(frozen=True, order=True)
class Account:
    sql: str  # as GRANT names it
    names: tuple[str, ...]  # each `warehouse_role` that stands for it

    def __str__(self) -> str:
        return self.names[-1]


@dataclass(frozen=True)
class Held:
    """SELECT on a table, or on one column."""

    account: Account
    column: str | None
    is_plain: bool  # like those that we give: on this table alone, by its owner, and not to be passed on


class PostgresPrivileges:
    has_schemas = True

    def __init__(self, session: Session) -> None:
        self.session, self.table = session, [session.place.schema, session.place.table]

    def accounts(self) -> list[Account]:
        return [self._account(name) for (name,) in self.session.run("SELECT rolname FROM pg_roles")]

    def held(self) -> list[Held]:
        lists = (
            f"SELECT c.relowner, NULL::name AS attname, (aclexplode(c.relacl)).* FROM {TABLE} WHERE {IS_OURS} "
            f"UNION ALL SELECT c.relowner, a.attname, (aclexplode(a.attacl)).* FROM {TABLE} "
            f"JOIN pg_attribute a ON a.attrelid = c.oid AND NOT a.attisdropped WHERE {IS_OURS}"
        )
        rows = self.session.run(
            f"SELECT coalesce(rolname, 'PUBLIC'), attname, grantor = relowner AND NOT is_grantable FROM ({lists}) acl "
            "LEFT JOIN pg_roles r ON r.oid = grantee WHERE privilege_type = 'SELECT' AND grantee <> relowner",
            self.table * 2,
        )
        return [Held(self._account(name), column, is_plain) for name, column, is_plain in rows]

    def owners(self) -> set[Account]:
        query = f"SELECT pg_get_userbyid(c.relowner) FROM {TABLE} WHERE {IS_OURS}"
        return {self._account(name) for (name,) in self.session.run(query, self.table)}

    def schema_users(self) -> set[Account]:
        query = (
            "SELECT rolname FROM pg_namespace n, aclexplode(coalesce(nspacl, acldefault('n', nspowner))) acl "
            "JOIN pg_roles r ON r.oid = grantee WHERE nspname = %s AND privilege_type = 'USAGE'"
        )
        return {self._account(name) for (name,) in self.session.run(query, self.table[:1])}

    def _account(self, name: str, kind: str = "user") -> Account:
        keyword = f"{kind.upper()} " if kind in ("role", "group") else ""
        return Account(keyword + self.session.quoted(name), (name,))


class RedshiftPrivileges(PostgresPrivileges):
    def accounts(self) -> list[Account]:
        """One query each, as Redshift cannot join its leader's catalog with other tables."""
        sources = {"user": "usename FROM pg_user", "group": "groname FROM pg_group", "role": "role_name FROM svv_roles"}
        return [
            self._account(name, kind)
            for kind, source in sources.items()
            for (name,) in self.session.run(f"SELECT {source}")
        ]

    def held(self) -> list[Held]:
        where = "WHERE namespace_name = %s AND relation_name = %s AND privilege_type = 'SELECT'"
        views = ("NULL, admin_option FROM svv_relation_privileges", "column_name, false FROM svv_column_privileges")
        rows = (
            row
            for v in views
            for row in self.session.run(f"SELECT identity_name, identity_type, {v} {where}", self.table)
        )
        return [Held(self._account(name, kind), column, not may_grant) for name, kind, column, may_grant in rows]

    def schema_users(self) -> set[Account]:
        query = (
            "SELECT identity_name, identity_type FROM svv_schema_privileges "
            "WHERE namespace_name = %s AND privilege_type = 'USAGE'"
        )
        return {self._account(name, kind) for name, kind in self.session.run(query, self.table[:1])}


class MySqlPrivileges:
    has_schemas = False

    def __init__(self, session: Session) -> None:
        self.session, self.table = session, [session.place.schema, session.place.table]

    def accounts(self) -> list[Account]:
        return [self._account(user, host) for user, host in self.session.run("SELECT User, Host FROM mysql.user")]

    def held(self) -> list[Held]:
        query = "SELECT User, Host, {} FROM mysql.{} WHERE Db = %s AND Table_name = %s AND FIND_IN_SET('Select', {})"
        run = self.session.run
        rows = [
            *run(query.format("NULL, NOT FIND_IN_SET('Grant', Table_priv)", "tables_priv", "Table_priv"), self.table),
            *run(query.format("Column_name, 1", "columns_priv", "Column_priv"), self.table),
            *run("SELECT User, Host, NULL, 0 FROM mysql.db WHERE %s LIKE Db AND Select_priv = 'Y'", self.table[:1]),
        ]
        return [
            Held(self._account(user, host), column and column.lower(), bool(plain))
            for user, host, column, plain in rows
        ]

    def owners(self) -> set[Account]:
        user, _, host = self.session.run("SELECT CURRENT_USER()")[0][0].rpartition("@")
        return {self._account(user, host)}

    def schema_users(self) -> set[Account]:
        return set()

    def _account(self, user: str, host: str) -> Account:
        """A MariaDB role has no host."""
        quoted = self.session.quoted
        return (
            Account(f"{quoted(user)}@{quoted(host)}", (user, f"{user}@{host}"))
            if host
            else Account(quoted(user), (user,))
        )


def privileges_of(session: Session) -> PostgresPrivileges | MySqlPrivileges:
    if session.place.kind == "mysql":
        return MySqlPrivileges(session)
    return RedshiftPrivileges(session) if session.place.kind == "redshift" else PostgresPrivileges(session)
