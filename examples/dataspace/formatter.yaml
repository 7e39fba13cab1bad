kind: workflow
name: reformat
params:
  dateFormat:
    type: object
    description: Java date patterns, and the columns that they apply to.
    schema:
      required: [inputFormat, outputFormat, fields]
      properties:
        inputFormat: {type: string}
        outputFormat: {type: string}
        fields: {type: array, items: {type: string}}
steps:
  - uses: input
  - uses: format_dates
    with:
      columns: ${params.dateFormat.fields}
      input_format: ${params.dateFormat.inputFormat}
      output_format: ${params.dateFormat.outputFormat}
  - uses: output
---
kind: offering
name: dates
description: Rewrites dates from one pattern to another.
infrastructure: true
workflow: reformat
