import re

from amorphic_dagster.examples.invoices_data import MISADDED, invoices
from amorphic_dagster_tests.model_server import ModelServer
from amorphic_dagster_tests.nodes.documents.readers import find_boundaries

FIELDS = {"invoice_number": r"INV-\d+", "vendor": r"(?<=From: ).*"}


def read_by_rule(asked):
    if "lines" not in asked.schema["properties"]:
        return find_boundaries(asked, "INVOICE", "Total due")
    text = re.sub(r"(?<=\d),(?=\d)", "", asked.text)
    fields = {name: found[0] for name, pattern in FIELDS.items() if (found := re.search(pattern, text))}
    if day := re.search(r"Date: (\d+)\.(\d+)\.(\d+)", text):
        fields["invoice_date"] = day.expand(r"\3-\2-\1")
    if total := re.search(r"Total due: EUR (.*)", text):
        fields["total"] = float(total[1])
    lines = re.findall(r"(\d+) x (.*), EUR (.*)", text)
    return fields | {"lines": [{"description": b, "quantity": int(a), "amount": float(c)} for a, b, c in lines]}


def test_a_merged_pdf_becomes_a_checked_table(project):
    (project.root / "amorphic.yaml").unlink()
    project("init", project.root, "--example", "invoices")
    assert "no language model is set up" in " ".join(project("check", code=2).text.split())
    with ModelServer() as model:
        project.settings(llm=model.settings())
        model.answer = read_by_rule
        project("upload", "payables.batches", project.root / "incoming/january.pdf")
        project.run("invoices")
        assert len(model.taken()) == 3 + 6 + 10  # batches, validations and pages
        project.run("invoices")
        assert not model.requests

    assert project.rows("select invoice_number, vendor, invoice_date, total from payables.invoices order by 1") == [
        (invoice.number, invoice.vendor, str(invoice.day), str(invoice.total)) for invoice in invoices()
    ]
    assert project.column("select invoice_number from payables.invoices where needs_review") == [MISADDED]
    assert project.rows("select count(*), max(amount_page) from payables.invoice_lines where amount_found_in_text") == [
        (sum(len(invoice.items) for invoice in invoices()), 3)
    ]
    assert ("january.pdf-pages-0001-0001-between.pdf", "completed") in project.statuses("payables.documents")
