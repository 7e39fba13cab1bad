# Two releases of 200 generated patients, one by each method:  towpath run anonymise.yaml
kind: workflow
name: anonymise
steps:
  - uses: read
    with: {path: patients.csv}
  - id: before
    uses: assess
    with:
      quasi_identifiers: [age, sex, postcode]
      sensitive: [diagnosis]

  - id: ranges
    uses: anonymise
    with:
      quasi_identifiers: [age, sex, postcode]
      as_text: [postcode]              # a code, not a quantity
      k: 5
      sensitive: [diagnosis]
      l: 2
  - uses: write
    with: {path: out/ranges.csv}

  - id: levels
    uses: anonymise
    from: before
    with:
      quasi_identifiers: [age, sex, postcode]
      as_text: [postcode]
      k: 5
      sensitive: [diagnosis]
      l: 2
      hierarchies:
        age: hierarchies/age.csv
        postcode: hierarchies/postcode.csv
        sex: {F: ["*"], M: ["*"]}
      suppression_limit: 0.1
  - uses: write
    with: {path: out/levels.csv}
