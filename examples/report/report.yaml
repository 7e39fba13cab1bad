# Totals by country, from two files as people really save them:  towpath run report.yaml
kind: resource
name: orders
interface: file
path: orders.csv
decimal: ","
---
kind: workflow
name: report
steps:
  - id: orders
    uses: read
    with: {resource: orders}
  - uses: validate
    on_error: reject                   # `towpath rejects last` shows these rows
    with:
      required: [customer]
      rules: {positive: "amount > 0"}
  - id: customers
    uses: read
    with: {path: ../prepare/customers.csv}
  - id: countries
    uses: select
    with: {columns: [id, country]}
  - uses: join
    from: [validate, countries]
    with:
      keys: {customer: id}
  - uses: aggregate
    with:
      by: [country]
      columns: {orders: "count(*)", total: "sum(amount)"}
  - uses: steps.py:share
    with: {column: total}
  - uses: sort
    with: {by: [total], descending: true}
  - uses: write
    with: {path: out/by_country.csv}
  - uses: write
    with: {path: out/by_country.xlsx}
