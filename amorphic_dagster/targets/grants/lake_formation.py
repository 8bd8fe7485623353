"""The changes that make Lake Formation equal to the policy."""

import json
from collections import defaultdict
from functools import partial

from amorphic_dagster.errors import listed
from amorphic_dagster.lake.access.policy import Policy
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.project import Project
from amorphic_dagster.targets.grants.formation_api import Formation, Permission
from amorphic_dagster.targets.grants.formation_policy import Mark, Wanted, wanted_of
from amorphic_dagster.targets.grants.plans import Change, Plan, Scope, select_on
from amorphic_dagster.targets.open_tables.folder import folder_of
from amorphic_dagster.targets.open_tables.form import GlueName, form_of
from amorphic_dagster.targets.open_tables.glue import EVERYONE_WITH_IAM_ACCESS, GlueTable
from amorphic_dagster.targets.open_tables.unregistered import form_in_effect

DESTINATION = "Lake Formation"


def datasets(project: Project) -> list[Dataset]:
    forms = ((form_of(project, dataset), dataset) for dataset in project.datasets.values())
    return [dataset for form, dataset in forms if form and form.is_governed]


def work_out(lake: Lake, policy: Policy, earlier: Scope, plan: Plan) -> None:
    # Only publishing finds out that an object store has no Glue beside it.
    forms = ((form_in_effect(lake, dataset), dataset) for dataset in datasets(lake.project))
    governed = {form.glue: dataset for form, dataset in forms if form and form.glue}
    _warn_of_ungoverned(policy, list(governed.values()), plan)
    plan.scope = Scope(
        {json.dumps([table.database, table.table]): dataset.key for table, dataset in governed.items()},
        frozenset(filter(None, (who.iam_principal for who in (*policy.users, *policy.groups)))),
    )
    if (scope := earlier | plan.scope).tables:
        _Comparison(lake, policy, governed, scope, plan).run()


def _warn_of_ungoverned(policy: Policy, governed: list[Dataset], plan: Plan) -> None:
    shared = [dataset for dataset in policy.project.datasets.values() if policy.grants(dataset)]
    if others := [dataset.ref for dataset in shared if dataset not in governed and not dataset.in_warehouse]:
        plan.warnings.append(
            f"whoever can read the storage can read {listed(others)}; Lake Formation guards only tables with "
            "`target: lakeformation`, on S3 and in Glue"
        )


class _Comparison:
    def __init__(self, lake: Lake, policy: Policy, governed: dict[GlueName, Dataset], scope: Scope, plan: Plan) -> None:
        self._lake, self._policy, self._governed, self._scope, self._plan = lake, policy, governed, scope, plan
        self._region = lake.project.settings.services.region
        self._formation = Formation(self._region)
        self._permissions = self._formation.permissions()

    def run(self) -> None:
        formation, plan = self._formation, self._plan
        tables = {GlueName(self._region, *json.loads(place)): key for place, key in self._scope.tables.items()}
        entries = {table: GlueTable(table, self._lake.id) for table in tables}
        for table in (table for table, glue in entries.items() if glue.entry and not glue.is_ours):
            del tables[table]
            if self._governed.pop(table, None):
                plan.errors.append(f"{table} is a table that this lake did not create, so nothing is granted on it")
        wanted = wanted_of(self._policy, self._governed, self._lake.id)
        keys = {mark.key for marks in wanted.marks.values() for mark in marks}
        present = set(filter(self._is_our_key, formation.tag_keys()))

        for key in sorted(keys - present):
            plan.additions.append(Change(f"create the tag {key}", None, partial(formation.create_tag, key)))
        for table, dataset in tables.items():
            marks = {m for m in formation.marks(table) if self._is_our_key(m.key)} if entries[table].entry else set()
            self._compare_marks(table, dataset, marks, wanted.marks.get(table, set()))
            self._compare_table_grants(table, dataset, wanted)
        self._compare_tag_grants(wanted)
        for key in sorted(present - keys):
            plan.removals.append(Change(f"delete the tag {key}", None, partial(formation.delete_tag, key)))
        self._warn_of_unregistered()

    def _is_our_key(self, key: str) -> bool:
        return key.endswith(f"@{self._lake.id}")

    def _compare_marks(self, table: GlueName, dataset: str, found: set[Mark], wanted: set[Mark]) -> None:
        for marks, remove in ((found - wanted, True), (wanted - found, False)):
            groups = defaultdict(list)
            for mark in sorted(marks):
                groups[mark.key, bool(mark.column)].append(mark.column)
            for (key, on_columns), names in groups.items():
                place = f"{table} ({', '.join(names)})" if on_columns else table
                text = f"take the tag {key} off {place}" if remove else f"put the tag {key} on {place}"
                apply = partial(self._formation.mark, table, key, tuple(names) if on_columns else None, remove)
                (self._plan.removals if remove else self._plan.additions).append(Change(text, dataset, apply))

    def _compare_table_grants(self, table: GlueName, dataset: str, wanted: Wanted) -> None:
        missing, outsiders = {grant for grant in wanted.table_grants if grant.table == table}, set()
        for permission in self._permissions:
            if permission.is_on_all_tables_beside(table):
                outsiders.add(permission.principal)
            if not permission.is_on(table):
                continue
            grant = permission.as_table_grant(table)
            if grant in wanted.table_grants:
                missing.discard(grant)
            elif permission.principal == EVERYONE_WITH_IAM_ACCESS and table in self._governed:
                self._revoke(permission, f"ALL on {table}", dataset)
            elif permission.principal in self._scope.grantees and permission.is_plain:
                self._revoke(permission, select_on(grant.columns, table), dataset)
            else:
                outsiders.add(permission.principal)
        for grant in sorted(missing, key=str):
            text = f"grant {select_on(grant.columns, table)} to {grant.principal}"
            self._plan.additions.append(Change(text, dataset, partial(self._formation.grant, grant)))
        if outsiders and table in self._governed:
            self._plan.warnings.append(f"grants of others let {listed(sorted(outsiders))} read {table}; they were left")

    def _compare_tag_grants(self, wanted: Wanted) -> None:
        missing = set(wanted.tag_grants)
        for permission in self._permissions:
            if (grant := permission.as_tag_grant()) is None or not self._is_our_key(grant.key):
                continue
            if grant in wanted.tag_grants:
                missing.discard(grant)
            elif permission.principal in self._scope.grantees and permission.is_plain:
                self._revoke(permission, f"SELECT on the tag {grant.key}", None)
            else:
                self._plan.warnings.append(
                    f"a grant of others gives {grant.principal} the tag {grant.key}; it was left"
                )
        for grant in sorted(missing):
            text = f"grant SELECT on the tag {grant.key} to {grant.principal}"
            self._plan.additions.append(Change(text, None, partial(self._formation.grant, grant)))

    def _revoke(self, permission: Permission, what: str, dataset: str | None) -> None:
        text = f"revoke {what} from {permission.principal}"
        self._plan.removals.append(Change(text, dataset, partial(self._formation.revoke, permission)))

    def _warn_of_unregistered(self) -> None:
        registered = tuple(self._formation.registered_locations())
        folders = (f"{folder_of(self._lake, dataset).address}/" for dataset in self._governed.values())
        if others := [folder for folder in folders if not folder.startswith(registered)]:
            self._plan.warnings.append(
                f"register {listed(others, 3)} as a data lake location; until then these grants open no rows, and "
                "whoever has access to the bucket reads every column"
            )
