-- What one step rejected in one run, or one file that was set aside. The values are in the spool.
CREATE TABLE reject_sets (
    id INTEGER PRIMARY KEY AUTOINCREMENT,  -- the audit trail names it, so it is never used again
    key TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,  -- record or file
    workflow TEXT NOT NULL,
    step TEXT NOT NULL,  -- in a sub-workflow: CALLER/STEP
    run_id TEXT NOT NULL,
    first_run TEXT NOT NULL,  -- the run that read the records, before any replay
    plan_id TEXT NOT NULL,  -- the whole plan that brought them to the step
    resources TEXT NOT NULL,  -- JSON
    count INTEGER NOT NULL,
    at REAL NOT NULL,
    failed_in TEXT NOT NULL,  -- the run whose error is the reason of a file
    open INTEGER NOT NULL,
    replayed BLOB NOT NULL,  -- a packed bit set, as are `discarded` and `members`
    discarded BLOB NOT NULL,
    changed_at REAL NOT NULL
);
CREATE INDEX reject_sets_by_workflow ON reject_sets (workflow, id);
CREATE INDEX reject_sets_open ON reject_sets (workflow, step, kind) WHERE open > 0;

CREATE TABLE reject_actions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    set_id INTEGER NOT NULL REFERENCES reject_sets ON DELETE CASCADE,
    action TEXT NOT NULL,  -- correct, claim, replay or discard; a claim becomes a replay when its rows commit
    members BLOB NOT NULL,
    actor TEXT NOT NULL,
    at REAL NOT NULL,
    key TEXT,  -- of a correction in the spool
    run_id TEXT,
    plan_id TEXT
);
CREATE INDEX reject_actions_by_set ON reject_actions (set_id, id);
CREATE INDEX reject_actions_by_action ON reject_actions (action);
