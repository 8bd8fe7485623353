"""Lake Formation's tags and permissions, read and changed in the terms of `formation_policy`."""

from dataclasses import dataclass
from typing import Any

from amorphic_dagster.errors import SetupError
from amorphic_dagster.services.aws import aws_errors, client
from amorphic_dagster.targets.grants.formation_policy import FULL, READ_ONLY, TAG_VALUES, Mark, TableGrant, TagGrant
from amorphic_dagster.targets.open_tables.form import GlueName
from amorphic_dagster.targets.open_tables.glue import every_page


@dataclass(frozen=True)
class Permission:
    """One that lets a principal read rows, as Lake Formation lists it."""

    listed: dict[str, Any]

    @property
    def principal(self) -> str:
        return self.listed["Principal"]["DataLakePrincipalIdentifier"]

    @property
    def is_plain(self) -> bool:
        """Like those that we give: no more than reading, and not to be passed on."""
        return "ALL" not in self.listed["Permissions"] and not self.listed.get("PermissionsWithGrantOption")

    @property
    def _table(self) -> dict[str, Any]:
        resource = self.listed["Resource"]
        return resource.get("Table") or resource.get("TableWithColumns") or {}

    def is_on(self, table: GlueName) -> bool:
        return (self._table.get("DatabaseName"), self._table.get("Name")) == (table.database, table.table)

    def is_on_all_tables_beside(self, table: GlueName) -> bool:
        is_wildcard = "TableWildcard" in self._table or self._table.get("Name") == "ALL_TABLES"
        return is_wildcard and self._table.get("DatabaseName") == table.database

    def as_table_grant(self, table: GlueName) -> TableGrant:
        excluded = self._table.get("ColumnWildcard", {}).get("ExcludedColumnNames")
        columns = [f"all but {' and '.join(excluded)}"] if excluded else self._table.get("ColumnNames")
        return TableGrant(self.principal, table, tuple(sorted(columns)) if columns else None)

    def as_tag_grant(self) -> TagGrant | None:
        policy = self.listed["Resource"].get("LFTagPolicy", {})
        if policy.get("ResourceType") != "TABLE" or len(policy.get("Expression") or ()) != 1:
            return None
        return TagGrant(self.principal, policy["Expression"][0]["TagKey"])


class Formation:
    def __init__(self, region: str | None) -> None:
        self._client = client("lakeformation", region)

    def permissions(self) -> list[Permission]:
        listed = self._list("list_permissions", "PrincipalResourcePermissions")
        return [Permission(item) for item in listed if {"SELECT", "ALL"} & set(item["Permissions"])]

    def tag_keys(self) -> set[str]:
        return {tag["TagKey"] for tag in self._list("list_lf_tags", "LFTags")}

    def registered_locations(self) -> list[str]:
        arns = (item["ResourceArn"] for item in self._list("list_resources", "ResourceInfoList"))
        return [f"s3://{arn.partition(':::')[2].rstrip('/*')}/" for arn in arns]

    def marks(self, table: GlueName) -> set[Mark]:
        """A column also lists what it inherits from its table, which has the other value."""
        found = self._call("get_resource_lf_tags", Resource=_resource(table, None), ShowAssignedLFTags=True)
        return {Mark(tag["TagKey"]) for tag in found.get("LFTagsOnTable", ()) if FULL in tag["TagValues"]} | {
            Mark(tag["TagKey"], column["Name"])
            for column in found.get("LFTagsOnColumns", ())
            for tag in column["LFTags"]
            if READ_ONLY in tag["TagValues"]
        }

    def create_tag(self, key: str) -> None:
        self._call("create_lf_tag", TagKey=key, TagValues=list(TAG_VALUES))

    def delete_tag(self, key: str) -> None:
        self._call("delete_lf_tag", TagKey=key)

    def mark(self, table: GlueName, key: str, columns: tuple[str, ...] | None, remove: bool = False) -> None:
        operation = "remove_lf_tags_from_resource" if remove else "add_lf_tags_to_resource"
        tags = [{"TagKey": key, "TagValues": [READ_ONLY if columns else FULL]}]
        if failures := self._call(operation, Resource=_resource(table, columns), LFTags=tags).get("Failures"):
            raise SetupError(f"lakeformation: {failures[0].get('Error', {}).get('ErrorMessage')}")

    def grant(self, grant: TableGrant | TagGrant) -> None:
        if isinstance(grant, TableGrant):
            resource = _resource(grant.table, grant.columns)
        else:
            expression = [{"TagKey": grant.key, "TagValues": list(TAG_VALUES)}]
            resource = {"LFTagPolicy": {"ResourceType": "TABLE", "Expression": expression}}
        principal = {"DataLakePrincipalIdentifier": grant.principal}
        self._call("grant_permissions", Principal=principal, Resource=resource, Permissions=["SELECT"])

    def revoke(self, permission: Permission) -> None:
        what = {key: permission.listed[key] for key in ("Principal", "Resource")}
        self._call("revoke_permissions", **what, Permissions=["SELECT"] if permission.is_plain else ["ALL"])

    def _call(self, operation: str, **request: Any) -> Any:
        with aws_errors("lakeformation"):
            return getattr(self._client, operation)(**request)

    def _list(self, operation: str, key: str) -> list[Any]:
        with aws_errors("lakeformation"):
            return every_page(getattr(self._client, operation), key)


def _resource(table: GlueName, columns: tuple[str, ...] | None) -> dict[str, Any]:
    name = {"DatabaseName": table.database, "Name": table.table}
    return {"TableWithColumns": {**name, "ColumnNames": list(columns)}} if columns else {"Table": name}
