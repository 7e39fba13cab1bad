CREATE TABLE approvals (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    step TEXT NOT NULL,
    lineage TEXT NOT NULL,
    question TEXT NOT NULL,  -- JSON
    requested_at REAL NOT NULL,
    status TEXT NOT NULL,  -- pending, approved, declined or lapsed
    decided_by TEXT,
    decided_at REAL,
    comment TEXT NOT NULL,
    PRIMARY KEY (run_id, step)
) WITHOUT ROWID;
CREATE INDEX approvals_by_lineage ON approvals (lineage);
CREATE INDEX approvals_pending ON approvals (requested_at) WHERE status = 'pending';
