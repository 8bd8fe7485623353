"""The data of the `orders` example: three months of orders, one of them with a bad cell, and some invoices."""

import random
from decimal import Decimal

from amorphic_dagster.examples.text_pdf import text_pdf

ORDERS_A_MONTH = 200
POSTCODES = {"DE": "01067", "FR": "06000", "IT": "00184", "US": "02134"}


def generate() -> dict[str, bytes]:
    chance = random.Random(1)
    files = {}
    for month in (1, 2, 3):
        rows = []
        for number in range(ORDERS_A_MONTH):
            country, day = chance.choice(list(POSTCODES)), f"2026-{month:02}-{chance.randint(1, 28):02}"
            amount = Decimal(chance.randint(500, 40000)).scaleb(-2)
            rows.append([str(month * 1000 + number), day, country, POSTCODES[country], str(amount)])
        if month == 3:
            rows[41][4] = "19.999"
        else:
            for order_id, day, country, _, total in rows[:2]:
                lines = [f"Invoice for order {order_id}", f"Date: {day}", f"Ship to: {country}", f"Total: {total} EUR"]
                files[f"incoming/invoices/invoice-{order_id}.pdf"] = text_pdf(lines)
        lines = ["Order ID,Order Date,Country,Postcode,Amount", *map(",".join, rows), ""]
        files[f"incoming/orders/2026-{month:02}.csv"] = "\n".join(lines).encode()
    return files
