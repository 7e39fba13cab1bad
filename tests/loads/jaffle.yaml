kind: schedule
name: sales
cron: "0 3 * * *"
---
kind: schedule
name: finance
cron: "0 3 * * *"
---
{kind: resource, name: customer_file, interface: file, path: raw_customers.csv}
---
{kind: resource, name: order_file, interface: file, path: raw_orders.csv}
---
{kind: resource, name: payment_file, interface: file, path: raw_payments.csv}
---
kind: entity
name: raw_customers
database: warehouse
loads:
  - {schedule: sales, resource: customer_file, types: {id: integer}}
---
kind: entity
name: raw_orders
database: warehouse
loads:
  - {schedule: sales, resource: order_file, types: {id: integer, user_id: integer, order_date: date}}
---
kind: entity
name: raw_payments
database: warehouse
loads:
  - {schedule: finance, resource: payment_file, types: {id: integer, order_id: integer, amount: integer}}
---
kind: entity
name: names
database: warehouse
loads:
  - sql: select id, first_name || ' ' || last_name as name from raw_customers
---
kind: entity
name: orders
database: warehouse
loads:
  - sql: |
      select o.id, o.user_id, o.order_date,
        (select coalesce(sum(amount), 0) from raw_payments p where p.order_id = o.id) as cents
      from raw_orders o
    checks:
      - {unique: id, not_null: user_id}
---
kind: entity
name: customers
database: warehouse
loads:
  - sql: |
      select n.id, n.name, count(o.id) as orders, coalesce(sum(o.cents), 0) as cents
      from names n left join orders o on o.user_id = n.id
      group by n.id, n.name
---
kind: schedule
name: daily
cron: "0 4 * * *"
---
kind: entity
name: orders_by_day
database: warehouse
loads:
  - schedule: daily
    mode: merge
    keys: day
    sql: select ${run.date} as day, count(*) as orders from orders where order_date = ${run.date}
