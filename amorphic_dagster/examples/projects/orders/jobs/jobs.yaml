- name: invoice_totals
  description: Picks the order and total out of each new invoice.
  type: python
  script: invoice_totals.py
  reads: [sales.invoice_text]
  writes: [sales.invoice_totals]

- name: revenue
  description: Adds up orders and invoices by country.
  type: sql
  script: revenue.sql
  reads: [sales.orders, sales.invoice_totals]
  writes: [sales.revenue]
  write_mode: overwrite
