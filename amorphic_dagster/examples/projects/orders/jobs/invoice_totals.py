import re

import pandas as pd

from amorphic_dagster import job_context

job = job_context()
rows = []
for file in job.files("sales.invoice_text", new_only=True):
    found = re.search(r"order (?P<order_id>\d+).*Total: (?P<total>[\d.]+)", file.read_text(), re.DOTALL)
    if not found:
        raise ValueError(f"{file.name} states no order and total")
    rows.append(found.groupdict())

job.write("sales.invoice_totals", pd.DataFrame(rows))
job.properties["new_invoices"] = str(len(rows))
