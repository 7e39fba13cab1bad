kind: contract
name: admissions
purpose: A study of admissions through the year.
provider: hospital/patients
consumer: university
warn_after: 2s
chain:
  - offering: formatter/dates
    config:
      dateFormat: {inputFormat: yyyy-MM-dd, outputFormat: MM/yyyy, fields: [admitted]}
---
kind: contract
name: planning
purpose: A forecast of the need for beds.
provider: hospital/patients
consumer: formatter
