kind: contract
name: study
purpose: A study of how long customers stay.
provider: hospital/customers
consumer: university
chain:
  - offering: formatter/dates
    config:
      dateFormat:
        inputFormat: yyyy-MM-dd'T'HH:mm:ss'Z'
        outputFormat: dd/MM/yyyy
        fields: [createdAt, updatedAt]
