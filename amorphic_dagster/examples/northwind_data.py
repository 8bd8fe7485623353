"""The data of the `northwind` example: made-up orders with the columns and spellings of Microsoft's sample."""

import csv
import io
import random
from datetime import datetime, timedelta
from decimal import Decimal

ORDERS = 300
HEADER = (
    "orderID,customerID,employeeID,orderDate,requiredDate,shippedDate,shipVia,freight,"
    "shipName,shipAddress,shipCity,shipRegion,shipPostalCode,shipCountry"
)
CUSTOMERS = {
    "ELBKO": ("Elbe Kontor", "Uferweg 3", "Dresden", "NULL", "01067", "Germany"),
    "MUEHL": ("Mühlenladen", "Am Bach 12", "Münster", "NULL", "48143", "Germany"),
    "AZURE": ("Épicerie d'Azur", "8, rue du Port", "Nice", "NULL", "06000", "France"),
    "HARBO": ("Harbor Pantry", "40 Pier St.", "Boston", "MA", "02134", "USA"),
    "SERRA": ("Empório da Serra", "Rua Alta, 77", "São Paulo", "SP", "05432-043", "Brazil"),
}


def generate() -> dict[str, bytes]:
    chance, text = random.Random(1), io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(HEADER.split(","))
    for number in range(ORDERS):
        customer, ordered = chance.choice(list(CUSTOMERS)), datetime(2026, 1, 1) + timedelta(number // 2)
        days = [f"{ordered + timedelta(wait)}.000" for wait in (0, 28, chance.randint(1, 35))]
        if chance.random() < 0.04:
            days[-1] = "NULL"
        freight = Decimal(chance.randint(50, 30000)).scaleb(-2)
        order = [10001 + number, customer, chance.randint(1, 9), *days, chance.randint(1, 3), freight]
        writer.writerow([*order, *CUSTOMERS[customer]])
    return {"incoming/orders.csv": text.getvalue().encode()}
