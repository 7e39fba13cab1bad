# Prepares customers for sharing. `towpath list service` shows what else a step can do.
kind: workflow
name: prepare
params:
  minimum: {type: number, default: 0, description: Only customers who paid more than this.}
steps:
  - uses: input
    with: {path: customers.csv}        # unless the command line gives --input
  - id: paid
    uses: filter
    with: {where: "amount > :minimum"}
  - uses: derive
    with:
      columns: {email: "lower(trim(email))"}
  - uses: pseudonymise                 # with a random key that stays in .towpath
    with: {columns: [email]}
  - uses: drop
    with: {columns: [name]}
  - uses: format_dates
    with:
      columns: [createdAt]
      input_format: "yyyy-MM-dd'T'HH:mm:ss'Z'"
      output_format: dd/MM/yyyy
  - uses: output
    with: {path: out/shared.csv}       # unless the command line gives --output
