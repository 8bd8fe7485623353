"""Microsoft's Northwind sample, against the answers that come with the files."""

ORDERS = {
    "order_id": "integer",
    "customer_id": "char(5)",
    "employee_id": "smallint",
    "order_date": "date",
    "required_date": "timestamp",
    "shipped_date": "date",
    "ship_via": "smallint",
    "freight": "decimal(10,2)",
    **dict.fromkeys(
        ("ship_name", "ship_address", "ship_city", "ship_region", "ship_postal_code", "ship_country"), "varchar(60)"
    ),
}
LINES = {
    "order_id": "integer",
    "product_id": "integer",
    "unit_price": "decimal(10,2)",
    "quantity": "smallint",
    "discount": "decimal(4,2)",
}


def test_northwind_gives_its_known_answers(project, public_data):
    project.dataset("shop.orders", ORDERS, null_values=["NULL"])
    project.dataset("shop.lines", LINES)
    project.dataset("shop.revenue", {"revenue": "decimal(18,4)"})
    project("upload", "shop.orders", public_data / "northwind/orders.csv")
    project("upload", "shop.lines", public_data / "northwind/order_details.csv")
    assert project.rows(
        "select count(*), count_if(ship_postal_code similar to '0[0-9]+'), "
        "count(*) - count(shipped_date), sum(freight) from shop.orders"
    ) == [(830, 61, 21, "64942.69")]

    flow = {"reads": ["shop.lines"], "writes": ["shop.revenue"], "write_mode": "overwrite"}
    project.sql_job("in_sql", "select sum(unit_price * quantity * (1 - discount)) as revenue from shop.lines", **flow)
    script = """
        lines = job.read('shop.lines')
        revenue = (lines.unit_price * lines.quantity * (1 - lines.discount)).sum()
        job.write('shop.revenue', pd.DataFrame({'revenue': [revenue]}))
    """
    project.python_job("in_python", script, **flow)
    nodes = [{"name": name, "type": "etl_job", "resource": name} for name in ("in_sql", "in_python")]
    project.workflow("w", *nodes, graph={"in_sql": {"success": ["in_python"]}})
    project.run("w")
    assert project.column("from shop.revenue") == ["1265793.0395"] * 2
