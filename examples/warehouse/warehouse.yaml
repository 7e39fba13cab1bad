# towpath check examples/warehouse      shows the workflow that these entities generate
# towpath apply examples/warehouse
# towpath run shop_nightly              fills out/shop.duckdb
# towpath backfill shop_nightly --from 2026-01-01 --until 2026-01-08 --yes
# towpath run shop_report               writes out/revenue.csv
kind: resource
name: shop
interface: duckdb
path: out/shop.duckdb
---
kind: resource
name: shop_customer_file
interface: file
path: customers.csv
---
kind: schedule
name: shop_nightly
cron: "0 3 * * *"
---
kind: entity
name: shop_customers
database: shop
loads:
  - schedule: shop_nightly
    resource: shop_customer_file
    types: {since: date}
    checks:
      - {unique: id, not_null: [id, country]}
---
kind: entity
name: shop_orders
description: Made-up orders, a thousand for the day of each run. Running a day again changes nothing.
database: shop
loads:
  - schedule: shop_nightly
    mode: merge
    keys: [day, number]
    sql: |
      select ${run.date} as day, number,
        printf('%03d', 1 + hash(day, number) % 5) as customer_id,
        (500 + hash(number, day) % 9500)::integer as cents
      from range(1000) as orders(number)
---
kind: entity
name: shop_revenue
database: shop
loads:
  - sql: |
      select day, country, count(*) as orders, sum(cents) as cents
      from shop_orders join shop_customers on shop_customers.id = customer_id
      group by day, country
    checks:
      - sql: select 1 from shop_revenue having sum(orders) <> (select count(*) from shop_orders)
---
kind: resource
name: shop_revenue_rows
interface: duckdb
path: out/shop.duckdb
query: select * from shop_revenue order by day, country
---
kind: workflow
name: shop_report
steps:
  - {uses: read, with: {resource: shop_revenue_rows}}
  - {uses: write, with: {path: out/revenue.csv}}
