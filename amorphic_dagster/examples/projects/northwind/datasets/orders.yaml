- &orders
  name: orders
  domain: source
  description: Orders as they arrive. Each upload replaces the last.
  file_type: csv
  update: reload
  null_values: ["NULL"]
  columns:
    - {name: order_id, type: integer}
    - {name: customer_id, type: char(5)}
    - {name: employee_id, type: smallint}
    - {name: order_date, type: date}
    - {name: required_date, type: date}
    - {name: shipped_date, type: date}
    - {name: ship_via, type: smallint}
    - {name: freight, type: "decimal(10,2)"}
    - {name: ship_name, type: varchar}
    - {name: ship_address, type: varchar}
    - {name: ship_city, type: varchar}
    - {name: ship_region, type: varchar}
    - {name: ship_postal_code, type: varchar}
    - {name: ship_country, type: varchar}

- <<: *orders
  domain: work
  description: The working copy of the orders.

- &totals
  name: orders_by_country
  domain: work
  description: Orders and freight for each country.
  file_type: csv
  columns:
    - {name: country, type: varchar}
    - {name: orders, type: integer}
    - {name: customers, type: integer}
    - {name: late_orders, type: integer}
    - {name: freight, type: "decimal(14,2)"}

- <<: *totals
  domain: published
  description: The totals that reports read.
