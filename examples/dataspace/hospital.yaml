kind: resource
name: customers
interface: file
path: customers.csv
---
kind: workflow
name: prepare
steps:
  - uses: input
  - uses: pseudonymise
    with: {columns: [email]}
  - uses: output
---
kind: offering
name: customers
description: Customers, with pseudonyms in place of their e-mail addresses.
resource: customers
workflow: prepare
columns: [id, email, createdAt, updatedAt]
