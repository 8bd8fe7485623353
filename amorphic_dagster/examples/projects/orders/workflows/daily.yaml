name: daily
description: Reads new invoices, then works out revenue by country.
properties: {team: sales@example.com}
nodes:
  - {name: read_invoices, type: textract, source: sales.invoices, target: sales.invoice_text, features: [Text]}
  - {name: totals, type: etl_job, resource: invoice_totals}
  - {name: revenue, type: etl_job, resource: revenue}
  - {name: loaded, type: file_load_validation}
  - name: report
    type: email
    to: "${team}"
    subject: Revenue is up to date
    body: "New invoices: ${new_invoices}. Details: ${run_url}"
  - name: alert
    type: email
    to: "${team}"
    subject: "Revenue failed in ${failed_nodes}"
    body: "${error}\n\n${run_url}"
graph:
  read_invoices: {success: [totals], failure: [alert]}
  totals: {success: [revenue], failure: [alert]}
  revenue: {success: [loaded], failure: [alert]}
  loaded: {success: [report], failure: [alert]}
