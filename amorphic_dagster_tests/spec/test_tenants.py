import pytest

TABLE = {"id": "integer"}


@pytest.fixture
def project(project):
    project.write("domains/a.json", '{"DomainName": "Shop", "DisplayName": "The shop", "TenantName": "acme"}')
    project.define("domains", "lab", tenant="zenith", description="Trials")
    for ref in ("shop.orders", "acme_books.ledger", "lab.trials", "open.notes"):
        project.dataset(ref, TABLE)
    return project


def test_a_domain_has_its_own_tenant_or_that_of_its_prefix(project):
    found = {item["name"]: item["tenant"] for item in project("domains", "--json").json}
    assert found == {"acme_books": "acme", "lab": "zenith", "open": "default", "Shop": "acme"}
    listed = project("datasets", "--tenant", "acme", "--json").json
    assert [item["dataset"] for item in listed] == ["acme_books.ledger", "shop.orders"]
    assert "did you mean 'lab'" in project("datasets", "--domain", "labs", code=2).err


def test_check_reports_each_job_node_and_view_that_crosses(project):
    project.sql_job("fine", "from shop.orders", reads="shop.orders", writes="acme_books.ledger", write_mode="append")
    project("check")
    project.sql_job("leak", "from shop.orders", reads="shop.orders", writes="lab.trials", write_mode="append")
    project.dataset("shop.scans", file_type="pdf")
    project.dataset("open.texts", file_type="txt")
    project.workflow("w", {"name": "read", "type": "textract", "source": "shop.scans", "target": "open.texts"})
    project.write("datasets/v.sql", "from shop.orders")
    project.define("datasets", "v", domain="lab", view="v.sql")
    lines = [line for line in project("check", code=2).text.splitlines() if "tenants are kept apart" in line]
    assert [line.split(":")[0].strip() for line in lines] == ["datasets/v.yaml", "jobs/leak.yaml", "workflows/w.yaml"]


def test_access_to_a_whole_domain_and_attachments_count_too(project):
    project.python_job("wide", "", DomainAccess={"ReadOnly": ["lab"]}, writes="shop.orders")
    mail = {"to": "a@example.com", "subject": "s", "body": "b", "attachments": ["shop.orders/*", "lab.trials/*"]}
    project.workflow("w", {"name": "send", "type": "email", **mail})
    assert project("check", code=2).text.count("tenants are kept apart") == 2


def test_a_domain_is_defined_once_in_any_case(project):
    project.define("domains", "LAB", tenant="acme")
    assert "SQL ignores letter case" in project("check", code=2).text


@pytest.mark.parametrize(
    "sql",
    [
        "from shop.orders join lab.trials using (id)",
        'from "Shop" . "orders", memory.lab./* */trials',
        "from open.notes union all from shop.orders",
        "from query_table('shop.orders'), query_table('lab.trials')",
    ],
)
def test_a_query_cannot_join_two_tenants(project, sql):
    assert "tenants are kept apart" in project("query", sql, code=2).err


def test_a_query_sees_only_the_tenant_that_it_names(project):
    assert project.rows("select count(*), 'lab.trials' from shop.orders, acme_books.ledger") == [(0, "lab.trials")]
    assert "not a dataset" in project("query", "from shop.orders, query_table('lab.trials')", code=2).err
