"""Against moto, with `readable` applying Lake Formation's documented rules to what was published."""

import uuid
from collections import defaultdict

import boto3
import pytest
import yaml
from moto.core import DEFAULT_ACCOUNT_ID
from moto.lakeformation.models import LakeFormationBackend, lakeformation_backends

from amorphic_dagster_tests.access import company
from amorphic_dagster_tests.open_tables import readers

ALL = set(company.COLUMNS)
EVERYONE = "IAM_ALLOWED_PRINCIPALS"


def arn(name):
    return f"arn:aws:iam::123456789012:role/{name}"


class Account:
    def __init__(self, database):
        self.database, self.formation = database, boto3.client("lakeformation")
        self.tags = defaultdict(dict)  # by database, table and column

    def places(self, resource):
        table = resource.get("Table") or resource["TableWithColumns"]
        return [(table["DatabaseName"], table["Name"], column) for column in table.get("ColumnNames", [None])]

    def add_tags(self, _, resource, tags):
        for place in self.places(resource):
            self.tags[place] |= {tag["TagKey"]: tag["TagValues"] for tag in tags}
        return []

    def remove_tags(self, _, resource, tags):
        for place in self.places(resource):
            assert self.tags[place].pop(tags[0]["TagKey"]) == tags[0]["TagValues"]

    def tags_of(self, _, resource):
        ((*table, _),) = self.places(resource)

        def listed(column):
            tags = self.tags[*table, None] | self.tags[*table, column]
            return [{"TagKey": key, "TagValues": values} for key, values in tags.items()]

        return [], listed(None), [{"Name": column, "LFTags": listed(column)} for column in self.columns(*table)]

    def columns(self, database, table):
        entry = boto3.client("glue").get_table(DatabaseName=database, Name=table)["Table"]
        return {column["Name"] for column in entry["StorageDescriptor"]["Columns"]}

    def grant(self, principal, permission):
        table = {"Table": {"DatabaseName": self.database, "Name": "staff"}}
        who = {"DataLakePrincipalIdentifier": principal}
        self.formation.grant_permissions(Principal=who, Resource=table, Permissions=[permission])

    def readable(self, name, table="staff", database=None):
        place, found = (database or self.database, table), set()
        columns = self.columns(*place)
        for grant in self.formation.list_permissions()["PrincipalResourcePermissions"]:
            if grant["Principal"]["DataLakePrincipalIdentifier"] not in (arn(name), EVERYONE):
                continue
            if policy := grant["Resource"].get("LFTagPolicy"):
                (term,) = policy["Expression"]
                tags = {column: self.tags[*place, None] | self.tags[*place, column] for column in columns}
                found |= {c for c in columns if set(tags[c].get(term["TagKey"], ())) & set(term["TagValues"])}
            else:
                for *on, column in self.places(grant["Resource"]):
                    found |= ({column} if column else columns) if tuple(on) == place else set()
        return found


@pytest.fixture
def account(project, bucket, monkeypatch):
    pytest.importorskip("pyiceberg")
    prefix = f"t{uuid.uuid4().hex[:8]}_"
    project.settings(storage=f"s3://{bucket.name}", catalog="glue", catalog_prefix=prefix)
    people(project)
    company.staff(project)
    lakeformation_backends[DEFAULT_ACCOUNT_ID].reset()
    account = Account(f"{prefix}hr")
    # moto keeps only the last tag put on a resource, and lists no columns for a table.
    monkeypatch.setattr(LakeFormationBackend, "add_lf_tags_to_resource", account.add_tags)
    monkeypatch.setattr(LakeFormationBackend, "remove_lf_tags_from_resource", account.remove_tags)
    monkeypatch.setattr(LakeFormationBackend, "get_resource_lf_tags", account.tags_of)
    return account


def people(project, *more):
    everyone = [*yaml.safe_load(company.PEOPLE), *more]
    named = [each if each["type"] == "tag" else each | {"iam_principal": arn(each["name"])} for each in everyone]
    project.write("access/people.yaml", yaml.safe_dump(named))


def test_tags_and_grants_equal_the_policy(project, account, bucket):
    assert "put the tag dept:qa@" in project("access", "publish", "--dry-run").out
    assert account.formation.list_lf_tags()["LFTags"] == []
    project.upload("hr.staff", "a.csv", company.ROWS)
    account.grant(EVERYONE, "ALL")
    account.grant(arn("auditor"), "SELECT")
    account.grant(arn("nick"), "SELECT")
    done = project("access", "publish")
    assert f"grants of others let {arn('auditor')} read" in done.err and "as a data lake location" in done.err
    expected = {
        "olga": ALL,
        "rita": ALL,
        "fay": ALL,
        "auditor": ALL,
        "quinn": {"id", "name"},
        "testers": {"id", "name"},
        "nick": set(),
    }
    assert {name: account.readable(name) for name in expected} == expected
    account.formation.register_resource(ResourceArn=f"arn:aws:s3:::{bucket.name}/tables", UseServiceLinkedRole=True)
    again = project("access", "publish")
    assert again.out == "0 changes made.\n" and "data lake location" not in again.err

    company.staff(
        project,
        access={"owner": ["olga"]},
        tags=[
            company.QA | {"access_type": "full_access"},
            company.FULL | {"access_type": "read_only", "hidden_columns": ["ssn"]},
        ],
    )
    project("access", "publish")
    assert [account.readable(name) for name in ("rita", "quinn", "fay")] == [set(), ALL, ALL - {"ssn"}]
    company.staff(project, access={}, tags=[])
    project("access", "publish")
    assert [name for name in expected if account.readable(name)] == ["auditor"]
    assert account.formation.list_lf_tags()["LFTags"] == []


def test_a_new_column_is_closed_to_read_only_tags_until_it_is_published(project, account):
    project("access", "publish")
    project.dataset(
        "hr.staff", company.COLUMNS | {"health": "varchar"}, target="lakeformation", tags=[company.FULL, company.QA]
    )
    project("publish")
    assert "health" in account.readable("fay") - account.readable("quinn")


def test_loading_closes_the_table_to_iam_and_keeps_hidden_values_out_of_its_metadata(project, account):
    project("publish")
    account.grant(EVERYONE, "ALL")
    project.upload("hr.staff", "a.csv", company.ROWS)
    assert account.readable("nick") == set()
    table = readers.iceberg_in_glue(account.database, "staff")
    (task,) = table.scan().plan_files()
    assert task.file.file_path.startswith(f"{table.location()}/")
    assert {table.schema().find_column_name(field) for field in task.file.lower_bounds} == {"id", "name"}


def test_views_and_tenants(project, account):
    people(
        project,
        {"type": "user", "name": "abe", "tenants": ["acme"]},
        {"type": "tag", "name": "x" * 60, "value": "y", "users": ["abe"]},
    )
    project.define("domains", "shop", tenant="acme")
    company.staff(
        project, "shop.staff", access={}, tags=[{"name": "x" * 60, "value": "y", "access_type": "full_access"}]
    )
    columns = {"name": "varchar", "pay": "integer"}
    company.view(project, "hr.pay", "select name, salary as pay from hr.staff", columns, target="lakeformation")
    project.dataset("hr.plain", columns, access={"read_only": ["rita"]})
    assert "can read hr.plain" in project("access", "publish").err
    assert [account.readable(name, "pay") for name in ("rita", "quinn", "abe")] == [set(columns), {"name"}, set()]
    shop = account.database.replace("_hr", "_shop")
    assert [account.readable(name, database=shop) for name in ("abe", "fay")] == [ALL, set()]
    assert max(len(tag["TagKey"]) for tag in account.formation.list_lf_tags()["LFTags"]) == 50


def test_nothing_is_granted_on_a_table_of_others(project, account):
    glue = boto3.client("glue")
    glue.create_database(DatabaseInput={"Name": account.database})
    table = {"Name": "staff", "StorageDescriptor": {"Columns": [{"Name": "id"}]}}
    glue.create_table(DatabaseName=account.database, TableInput=table)
    assert "nothing is granted on it" in project("access", "publish", code=1).err
    assert account.readable("olga") == set()
