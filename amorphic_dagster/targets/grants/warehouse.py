"""The changes that make the warehouse's grants equal to the policy."""

import json
from collections import defaultdict
from dataclasses import replace
from functools import partial

from amorphic_dagster.errors import listed
from amorphic_dagster.lake.access.policy import Policy
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.spec.access import DEFAULT_TENANT
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.project import Project
from amorphic_dagster.targets.grants.plans import Change, Plan, Scope, granted_columns, select_on
from amorphic_dagster.targets.grants.sql_privileges import Account, Held, privileges_of
from amorphic_dagster.targets.warehouse.connecting import Warehouse, warehouse_of
from amorphic_dagster.targets.warehouse.session import Place, quoted
from amorphic_dagster.targets.warehouse_notes import noted_tenant

DESTINATION = "warehouse"
Columns = tuple[str, ...] | None


def datasets(project: Project) -> list[Dataset]:
    return [dataset for dataset in project.datasets.values() if dataset.in_warehouse]


def work_out(lake: Lake, policy: Policy, earlier: Scope, plan: Plan) -> None:
    current = {dataset.key: dataset for dataset in datasets(lake.project)}
    roles = frozenset(filter(None, (who.warehouse_role for who in (*policy.users, *policy.groups))))
    if not (current and lake.project.access) and not earlier.tables:
        return
    warehouse = warehouse_of(lake)
    if warehouse.kind == "duckdb":
        plan.warnings.append(
            "DuckDB has no users or grants, so whoever can read its file reads every table and column; "
            "for enforcement, set `warehouse` to PostgreSQL, MySQL or Redshift"
        )
        return
    plan.scope = Scope({key: key for key in current}, roles)
    comparison = _Comparison(warehouse, policy, earlier | plan.scope, plan)
    for key in sorted(current.keys() | earlier.tables.keys()):
        comparison.compare(key, current.get(key))
    comparison.finish()


class _Comparison:
    def __init__(self, warehouse: Warehouse, policy: Policy, scope: Scope, plan: Plan) -> None:
        self._warehouse, self._policy, self._scope, self._plan = warehouse, policy, scope, plan
        self._schema_users: dict[Place, set[Account]] = {}
        self._schema_readers: dict[Place, set[Account]] = defaultdict(set)
        self._unknown_roles: set[str] = set()

    def compare(self, key: str, dataset: Dataset | None) -> None:
        warehouse, tenant = self._warehouse, noted_tenant(self._warehouse.lake, key)
        place = warehouse.place(dataset) if dataset else warehouse.place_of(key, tenant or DEFAULT_TENANT)
        # Connecting to a tenant's database would create it, so one that has no table yet is not visited.
        standing = warehouse.place_of(key, tenant or DEFAULT_TENANT)
        with warehouse.connect(standing, "read") as session:
            found, privileges = session.find(), privileges_of(session)
            if found and (not found.position or found.position.lake != warehouse.lake.id):
                if dataset:
                    self._plan.errors.append(
                        f"{place} is a table that this lake did not create, so nothing is granted on it"
                    )
                return
            # MySQL keeps a table's grants after it is dropped, for the next table of that name.
            held, owners, accounts = privileges.held(), privileges.owners(), privileges.accounts()
            schema_users = privileges.schema_users()
        wanted = self._wanted(dataset, accounts) if dataset else {}
        by_account = defaultdict(list)
        for item in held if standing == place else ():
            by_account[item.account].append(item)
        for account in sorted((by_account.keys() | wanted.keys()) - owners):
            self._compare_account(key, place, account, by_account[account], wanted.get(account, ()))
        outsiders = {str(item.account) for item in held if not self._is_ours(item) and item.account not in owners}
        if dataset and outsiders:
            self._plan.warnings.append(f"grants of others let {listed(sorted(outsiders))} read {place}; they were left")
        if privileges.has_schemas:
            self._schema_users[replace(place, table="")] = schema_users if standing == place else set()
            self._schema_readers[replace(place, table="")] |= wanted.keys() - owners

    def finish(self) -> None:
        """Reading a table takes USAGE on its schema. That is taken back only where we gave it."""
        given = set()
        for schema, users in self._schema_users.items():
            for account in sorted(users | self._schema_readers[schema]):
                entry = json.dumps([schema.database, schema.schema, account.sql])
                is_needed = account in self._schema_readers[schema]
                if is_needed and (account not in users or entry in self._scope.schemas):
                    given.add(entry)
                if (account not in users) if is_needed else (entry in self._scope.schemas):
                    sql = f"USAGE ON SCHEMA {quoted(schema.kind, schema.schema)}"
                    self._change(is_needed, None, schema, account, f"USAGE on the schema {schema.schema}", sql)
        self._plan.scope = replace(self._plan.scope, schemas=frozenset(given))
        if self._unknown_roles:
            self._plan.errors.append(
                f"there is no user or role {listed(sorted(self._unknown_roles))}; create it, or fix `warehouse_role`"
            )

    def _is_ours(self, held: Held) -> bool:
        return held.is_plain and not self._scope.grantees.isdisjoint(held.account.names)

    def _wanted(self, dataset: Dataset, accounts: list[Account]) -> dict[Account, Columns]:
        wanted: dict[Account, Columns] = {}
        for who in (*self._policy.users, *self._policy.groups):
            if who.warehouse_role and (columns := granted_columns(self._policy, who, dataset)) != ():
                named = [account for account in accounts if who.warehouse_role in account.names]
                if not named:
                    self._unknown_roles.add(who.warehouse_role)
                wanted |= dict.fromkeys(named, columns)
        return wanted

    def _compare_account(self, key: str, place: Place, account: Account, held: list[Held], wanted: Columns) -> None:
        def change(is_grant: bool, columns: list[str] | None) -> None:
            names = f" ({', '.join(quoted(place.kind, name) for name in columns)})" if columns else ""
            if columns != []:
                self._change(is_grant, key, place, account, select_on(columns, place), f"SELECT{names} ON {place.sql}")

        ours = [item.column for item in held if self._is_ours(item)]
        loses_table = None in ours and wanted is not None
        # Revoking the table takes its columns too, so those that stay are granted again.
        going = sorted(column for column in ours if column and (loses_table or column not in (wanted or ())))
        change(False, going)
        if loses_table:
            change(False, None)
        staying = {item.column for item in held} - set(going)
        if wanted is not None:
            change(True, [column for column in wanted if column not in staying])
        elif None not in staying:
            change(True, None)

    def _change(self, is_grant: bool, key: str | None, place: Place, account: Account, text: str, sql: str) -> None:
        verb, word = ("grant", "to") if is_grant else ("revoke", "from")
        apply = partial(self._run, place, f"{verb.upper()} {sql} {word.upper()} {account.sql}")
        change = Change(f"{verb} {text} {word} {account}", key, apply)
        (self._plan.additions if is_grant else self._plan.removals).append(change)

    def _run(self, place: Place, sql: str) -> None:
        with self._warehouse.connect(place) as session:
            session.run(sql)
