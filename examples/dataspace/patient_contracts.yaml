kind: contract
name: admissions
purpose: A study of admissions by age and place.
provider: hospital/patients
consumer: university
warn_after: 2s
chain:
  - offering: formatter/dates
    config:
      dateFormat: {inputFormat: yyyy-MM-dd, outputFormat: "'FY/'yyyy", fields: [admitted]}
---
kind: contract
name: planning
purpose: A forecast of the need for beds.
provider: hospital/patients
consumer: formatter
