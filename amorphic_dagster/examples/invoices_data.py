"""The data of the `invoices` example: made-up invoices, merged into one PDF behind a cover sheet."""

import random
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal

from amorphic_dagster.examples.text_pdf import text_pdf

ITEMS_ON_A_PAGE = 4
ITEM_COUNTS = (3, 6, 10, 2, 5, 4)  # so that the third invoice crosses from one batch of five pages to the next
MISADDED = "INV-1005"  # its total is not the sum of its items
VENDORS = ("Elbe Kontor GmbH", "Harbor Pantry Inc.", "Épicerie d'Azur")
GOODS = ("Green tea", "Olive oil", "Rye flour", "Sea salt", "Dried figs", "Wild honey", "Brown rice", "Cocoa powder")


@dataclass(frozen=True)
class Invoice:
    number: str
    vendor: str
    day: date
    items: list[tuple[str, int, Decimal]]  # description, quantity and amount

    @property
    def total(self) -> Decimal:
        return sum((amount for _, _, amount in self.items), Decimal(90 if self.number == MISADDED else 0))

    def pages(self) -> list[list[str]]:
        lines = [f"{quantity} x {goods}, EUR {amount:,}" for goods, quantity, amount in self.items]
        first, *rest = (lines[at : at + ITEMS_ON_A_PAGE] for at in range(0, len(lines), ITEMS_ON_A_PAGE))
        head = [f"INVOICE {self.number}", f"From: {self.vendor}", f"Date: {self.day:%d.%m.%Y}", ""]
        pages = [head + first, *([f"Continuation of {self.number}", "", *more] for more in rest)]
        pages[-1] += ["", f"Total due: EUR {self.total:,}"]
        return pages


def invoices() -> list[Invoice]:
    chance = random.Random(1)

    def item() -> tuple[str, int, Decimal]:
        quantity = chance.randint(1, 40)
        return chance.choice(GOODS), quantity, quantity * Decimal(chance.randint(150, 4000)).scaleb(-2)

    return [
        Invoice(f"INV-{1001 + at}", VENDORS[at % 3], date(2026, 1, 13) + timedelta(3 * at), [item() for _ in range(n)])
        for at, n in enumerate(ITEM_COUNTS)
    ]


def generate() -> dict[str, bytes]:
    cover = ["Accounts payable", "Scanned post of January 2026"]
    return {"incoming/january.pdf": text_pdf(cover, *(page for invoice in invoices() for page in invoice.pages()))}
