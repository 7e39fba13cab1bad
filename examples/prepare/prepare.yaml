# Prepares customers for sharing:
#   export TOWPATH_SECRET_PSEUDONYM_KEY=$(openssl rand -hex 32)
#   towpath run prepare.yaml --input customers.csv --output out/shared.csv
kind: workflow
name: prepare
params:
  minimum: {type: number, default: 0}
steps:
  - uses: input
  - id: paid
    uses: filter
    with: {where: "amount > :minimum"}
  - uses: derive
    with:
      columns: {email: "lower(trim(email))"}
  - uses: pseudonymise
    with:
      columns: [email]
      key: ${secrets.pseudonym_key}
  - uses: drop
    with: {columns: [name]}
  - uses: format_dates
    with:
      columns: [createdAt]
      input_format: "yyyy-MM-dd'T'HH:mm:ss'Z'"
      output_format: dd/MM/yyyy
  - uses: output
