kind: workflow
name: towpath-clean-up
description: Removes what the node has kept for long enough. Once you edit it, upgrades leave it alone.
mode: task
triggers:
  - {cron: "17 3 * * *", overlap: skip}
steps:
  - {id: spool, uses: clean_up, with: {what: spool, older_than: 7d}}
  - {id: logs, uses: clean_up, with: {what: logs, older_than: 30d}}
  - {id: rejects, uses: clean_up, with: {what: rejects, older_than: 30d}}  # never those that are still open
  - {id: runs, uses: clean_up, with: {what: runs, older_than: 400d}}
  # The audit trail stays for ever, unless you add a step with `what: audit`.
---
kind: workflow
name: towpath-database
description: Checks and compacts the node's own database. Once you edit it, upgrades leave it alone.
mode: task
triggers:
  - {cron: "47 3 * * *", overlap: skip}
steps:
  - uses: maintain_store
