# python switch.py north 3        # a switch sends three files
# towpath run mediation.yaml -p switch=north
# towpath errors list mediate
#
# Or for every switch, whenever a file comes: towpath apply . && towpath serve
kind: format
name: calls
layout: fixed
records:
  call:
    fields:
      - {value: C, width: 1}
      - {name: id, width: 12}
      - {name: caller, width: 15}
      - {name: called, width: 15}
      - {name: seconds, width: 6, type: integer}
      - {name: rate, width: 6, type: number, decimals: 4}
trailer:
  fields:
    - {value: T, width: 1}
    - {holds: count, width: 9}
---
kind: format
name: charges
layout: delimited
header:
  fields:
    - {value: H}
    - {name: sequence}
    - {name: source}
records:
  charge:
    fields:
      - {value: C}
      - {name: id}
      - {name: caller}
      - {name: called}
      - {name: charge, type: number, decimals: 4, point: "."}
trailer:
  fields:
    - {value: T}
    - {holds: count}
    - {holds: crc32}
---
kind: resource
name: switch_inbox
interface: file
path: files/${params.switch}/inbox/*.dat
---
kind: workflow
name: mediate
description: Prices a switch's calls, and hands them to billing once each.
params:
  switch: {type: string}
expect_every: 30m
steps:
  - uses: collect
    with:
      resource: switch_inbox
      archive: files/${params.switch}/done
      numbered: '(\d+)\.dat$'
      digits: 6
  - uses: decode
    with: {format: calls}
    on_error: reject
  - id: unseen
    uses: deduplicate
    with: {keys: [id], within: 30d}
  - id: plausible
    uses: validate
    with:
      rules: {a call lasts under two hours: seconds < 7200}
    on_error: reject
  - uses: derive
    with:
      columns: {charge: seconds * rate}
  - uses: route
    with:
      routes: {abroad: "called like '00%'"}
  - uses: encode
    from: route.abroad
    with:
      format: charges
      header: {sequence: "${batch.sequence}", source: "${batch.name}"}
  - uses: write
    with: {path: "files/billing/${params.switch}_${batch.sequence}_abroad.dat"}
  - uses: encode
    from: route.other
    with:
      format: charges
      header: {sequence: "${batch.sequence}", source: "${batch.name}"}
  - uses: write
    with: {path: "files/billing/${params.switch}_${batch.sequence}_home.dat"}
