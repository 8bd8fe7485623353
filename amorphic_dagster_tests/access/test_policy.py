import pytest

from amorphic_dagster.lake.access.policy import Policy
from amorphic_dagster.spec.loader import load_project
from amorphic_dagster_tests.access.company import FULL, PEOPLE, QA, staff, view


def rights(project, user, ref):
    policy = Policy(load_project(project.root))
    found = policy.rights(policy.user(user), policy.project.dataset(ref))
    return found.level.name, sorted(found.hidden)


def test_each_grant_gives_its_level(hr):
    assert {user: rights(hr, user, "hr.staff") for user in ("olga", "ed", "rita", "quinn", "fay", "nick")} == {
        "olga": ("owner", []),
        "ed": ("editor", []),
        "rita": ("read_only", []),
        "quinn": ("read_only", ["salary", "ssn"]),
        "fay": ("owner", []),
        "nick": ("none", []),
    }


def test_grants_add_up(hr):
    hr.write("access/pay.yaml", "{type: tag, name: dept, value: pay, users: quinn}")
    pay = QA | {"value": "pay", "hidden_columns": ["SSN", "name"]}
    staff(hr, tags=[FULL, QA | {"hidden_columns": ["ssn", "salary"]}, pay])
    assert rights(hr, "quinn", "hr.staff") == ("read_only", ["ssn"])
    hr.define("domains", "hr", access={"editor": "testers"})
    assert rights(hr, "quinn", "hr.staff") == ("editor", [])


@pytest.mark.parametrize(
    ("sql", "hidden"),
    [
        ("select * from hr.staff", ["salary", "ssn"]),
        ("select * exclude (ssn, salary) from hr.staff", []),
        ("select id, right(ssn, 4) as Tail from hr.staff", ["tail"]),
        ("select id, s as whole from hr.staff s", ["whole"]),
        ("select id, rank() over (order by salary) as place from hr.staff", ["place"]),
        ("select name, sum(salary) as paid, count(*) as n from hr.staff group by 1", ["paid"]),
        ("select id, name from hr.staff union all select id, ssn from hr.staff", ["name"]),
        ("select a, c from hr.staff t(a, b, c)", ["c"]),
        ("with s as (from hr.staff) select id, name from s", []),
        ("select id, ssn as number from reports.everyone", ["number"]),
        ("select name from hr.staff where salary > 60000", None),
        ("select name from hr.staff order by salary limit 1", None),
        ("select name from hr.staff order by salary", None),
        ("select a.name from hr.staff a join hr.staff b using (ssn)", None),
        ("select name from hr.staff a where exists (from hr.staff b where b.salary > a.id)", None),
        ("select count(*) as n from (select distinct * from hr.staff)", None),
        ("select id from hr.staff__set_aside", None),
    ],
)
def test_a_view_hides_what_depends_on_hidden_columns(hr, sql, hidden):
    view(hr, "reports.everyone", "from hr.staff")
    view(hr, "reports.v", sql)
    expected = ("none", []) if hidden is None else ("read_only", hidden)
    assert rights(hr, "quinn", "reports.v") == rights(hr, "nick", "reports.v") == expected
    assert rights(hr, "rita", "reports.v") == ("read_only", [])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"tags": [QA]}, "at least one tag needs"),
        ({"tags": [FULL | {"value": f"v{n}"} for n in range(6)]}, "at most 5 tags"),
        ({"tags": [FULL, FULL]}, "appears 2 times"),
        ({"tags": [FULL | {"value": "hq"}]}, "did you mean 'dept:"),
        ({"tags": [FULL | {"inherit_tags": False}]}, "always inherited"),
        ({"tags": [FULL, QA | {"inherit_tags": False}]}, "columns always inherit"),
        ({"tags": [FULL | {"hidden_columns": "ssn"}]}, "full access sees every column"),
        ({"tags": [FULL, QA | {"hidden_columns": "sn"}]}, "did you mean 'ssn'"),
        ({"target": "s3athena"}, "set `target: lakeformation`"),
        ({"tags": [], "IsTBACEnabled": True}, "needs `tags`"),
        ({"access": {"owner": "olgaa"}}, "did you mean 'olga'"),
    ],
)
def test_check_holds_a_dataset_to_the_rules(hr, fields, message):
    staff(hr, **fields)
    assert message in hr("check", code=2).text


def test_a_name_shared_by_a_user_and_a_group_must_say_which(hr):
    hr.write("access/more.yaml", "{type: group, name: olga, members: [nick]}")
    assert "write user:olga or group:olga" in hr("check", code=2).text
    staff(hr, access={"owner": "group:olga"})
    assert (rights(hr, "nick", "hr.staff")[0], rights(hr, "olga", "hr.staff")[0]) == ("owner", "none")


def test_no_grant_reaches_into_another_tenant(hr):
    hr.define("domains", "shop", tenant="acme", access={"read_only": "testers"})
    hr.dataset("shop.orders", {"id": "integer"})
    assert "quinn, who is not in the tenant 'acme'" in hr("check", code=2).text
    hr.write("access/people.yaml", PEOPLE.replace("name: quinn", "name: quinn, tenants: [acme, default]"))
    assert rights(hr, "quinn", "shop.orders") == ("read_only", [])
