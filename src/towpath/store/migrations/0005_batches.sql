-- One row for each workflow that collects.
CREATE TABLE queues (
    workflow TEXT PRIMARY KEY,
    collector TEXT,  -- the run that may commit, while it is active
    memory TEXT NOT NULL  -- JSON
) WITHOUT ROWID;

-- Every file that a queue has moved past.
CREATE TABLE batches (
    run_id TEXT PRIMARY KEY,
    workflow TEXT NOT NULL,
    status TEXT NOT NULL,  -- prepared, committed, duplicate or set_aside
    sequence INTEGER,
    name TEXT NOT NULL,
    digest TEXT NOT NULL,
    has_rows INTEGER NOT NULL,
    at REAL NOT NULL,
    remainder TEXT  -- JSON; null once its outputs are published and its source is archived
) WITHOUT ROWID;
CREATE INDEX batches_by_workflow ON batches (workflow, run_id);
CREATE INDEX batches_by_digest ON batches (workflow, digest);
CREATE INDEX batches_unfinished ON batches (workflow, run_id) WHERE remainder IS NOT NULL;
CREATE UNIQUE INDEX batches_by_sequence ON batches (workflow, sequence) WHERE sequence IS NOT NULL;

-- Files that have been collected and are still in their place.
CREATE TABLE collected (
    workflow TEXT NOT NULL,
    place TEXT NOT NULL,  -- a hash of the address and the path, which may be too long for PostgreSQL to index
    address TEXT NOT NULL,
    path TEXT NOT NULL,
    surface TEXT NOT NULL,
    size INTEGER NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (workflow, place)
) WITHOUT ROWID;
