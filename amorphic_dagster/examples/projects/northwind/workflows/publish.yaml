name: publish
description: Copies the orders, groups them by country, and publishes the totals.
nodes:
  - {name: land, type: copy_dataset, source: source.orders, target: work.orders, write_mode: overwrite}
  - name: group
    type: dataflow
    source: work.orders
    target: work.orders_by_country
    write_mode: overwrite
    steps:
      - derive: {late: shipped_date > required_date}
      - group_by: [ship_country as country]
        aggregates:
          orders: count(*)
          customers: count(distinct customer_id)
          late_orders: count(*) filter (where late)
          freight: sum(freight)
      - sort: [freight desc, country]
  - name: publish
    type: copy_dataset
    source: work.orders_by_country
    target: published.orders_by_country
    write_mode: overwrite
graph:
  land: {success: [group]}
  group: {success: [publish]}
