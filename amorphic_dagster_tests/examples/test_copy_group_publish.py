"""The `northwind` example, against answers that the csv and decimal modules give."""

import csv
from collections import defaultdict
from decimal import Decimal

import pytest

from amorphic_dagster.examples.scaffold import create_project
from amorphic_dagster_tests.workspace import Workspace


def totals(path):
    by_country = defaultdict(list)
    with path.open(encoding="utf-8", newline="") as file:
        for order in csv.DictReader(file):
            by_country[order["shipCountry"]].append(order)
    return [
        (
            country,
            len(orders),
            len({order["customerID"] for order in orders}),
            sum(order["shippedDate"] != "NULL" and order["shippedDate"] > order["requiredDate"] for order in orders),
            str(sum(Decimal(order["freight"]) for order in orders)),
        )
        for country, orders in sorted(by_country.items())
    ]


@pytest.mark.parametrize("data", ["generated", "real"])
def test_two_runs_publish_the_right_totals_once(tmp_path, request, data):
    create_project(tmp_path, "northwind")
    project, orders = Workspace(tmp_path), tmp_path / "incoming/orders.csv"
    if data == "real":
        orders = request.getfixturevalue("public_data") / "northwind/orders.csv"
    project("check")
    project("upload", "source.orders", orders)
    for _ in range(2):
        project.run("publish")
        assert project.rows("from published.orders_by_country order by country") == totals(orders)
    assert project.contents("work.orders") == [("orders.csv", orders.read_text())]
    assert [text for _, text in project.contents("published.orders_by_country")] == [
        text for _, text in project.contents("work.orders_by_country")
    ]
