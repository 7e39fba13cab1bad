kind: instances
name: switches
workflow: mediate
triggers: [{change: switch_inbox}]
rows:
  - {name: north, params: {switch: north}}
  - {name: south, params: {switch: south}}
