# What the hospital releases in docs/tutorials/hospital.md. The patients are those of examples/anonymise.
kind: resource
name: patients
interface: file
path: patients.csv
---
kind: workflow
name: release
description: Anonymises patients to k = 10, and has a second person look before they leave.
steps:
  - uses: input
  - uses: select
    with: {columns: [patient, age, sex, postcode, admitted, diagnosis]}
  - uses: pseudonymise
    with: {columns: [patient], key: "${secrets.pseudonym_key}"}
  - uses: derive    # Most patients are alone on their day of admission, so only its year leaves.
    with:
      columns: {admitted: "date_trunc('year', admitted)"}
  - uses: anonymise
    with:
      quasi_identifiers: [age, sex, postcode, admitted]
      as_text: [postcode]
      k: 10
      sensitive: [diagnosis]
      person: [patient]
      keep: [patient]
  - uses: approve
    with: {message: Check the report before these rows leave.}
  - uses: output
---
kind: offering
name: patients
description: Admissions, k-anonymous in age, sex, postcode and year.
resource: patients
workflow: release
columns: [patient, age, sex, postcode, admitted, diagnosis]
