- name: orders
  domain: sales
  description: One file of orders a month.
  file_type: csv
  columns:
    - {name: order_id, type: integer}
    - {name: order_date, type: date}
    - {name: country, type: char(2)}
    - {name: postcode, type: varchar(10)}
    - {name: amount, type: "decimal(10,2)"}

- name: invoices
  domain: sales
  description: Invoices as they were sent.
  file_type: pdf

- name: invoice_text
  domain: sales
  description: The text of each invoice.
  file_type: txt

- name: invoice_totals
  domain: sales
  description: The order and total that each invoice states.
  file_type: csv
  columns:
    - {name: order_id, type: integer}
    - {name: total, type: "decimal(10,2)"}

- name: revenue
  domain: sales
  description: Orders, revenue and the amount invoiced, by country.
  file_type: csv
  columns:
    - {name: country, type: char(2)}
    - {name: orders, type: integer}
    - {name: revenue, type: "decimal(14,2)"}
    - {name: invoiced, type: "decimal(14,2)"}
