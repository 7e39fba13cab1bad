-- Times are seconds since 1970, UTC. Columns that hold JSON say so. postgres/dialect.py translates the types.

CREATE TABLE versions (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    content TEXT,  -- JSON; null records a deletion
    author TEXT NOT NULL,
    message TEXT NOT NULL,
    created_at REAL NOT NULL,
    PRIMARY KEY (kind, name, version)
);

CREATE TABLE definitions (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    PRIMARY KEY (kind, name),
    FOREIGN KEY (kind, name, version) REFERENCES versions
) WITHOUT ROWID;

CREATE TABLE dependencies (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    on_kind TEXT NOT NULL,
    on_name TEXT NOT NULL,
    PRIMARY KEY (kind, name, on_kind, on_name),
    FOREIGN KEY (kind, name) REFERENCES definitions ON DELETE CASCADE
) WITHOUT ROWID;
CREATE INDEX dependencies_by_target ON dependencies (on_kind, on_name);

-- Grows by one with every change to a definition, so that any process can tell whether its plans are current.
CREATE TABLE revision (number INTEGER NOT NULL);
INSERT INTO revision VALUES (0);

CREATE TABLE plans (
    id TEXT PRIMARY KEY,
    plan TEXT NOT NULL  -- JSON
);

CREATE TABLE runs (
    id TEXT PRIMARY KEY,  -- sorts by time
    workflow TEXT NOT NULL,
    plan_id TEXT NOT NULL,
    request TEXT NOT NULL,  -- JSON
    owner TEXT NOT NULL,
    created_at REAL NOT NULL,
    version INTEGER,
    trigger TEXT NOT NULL,
    started_by TEXT NOT NULL,
    scheduled_at REAL,
    parent TEXT,
    unique_key TEXT,
    status TEXT NOT NULL,
    epoch INTEGER NOT NULL,
    reason TEXT,
    error TEXT,
    cancelled_by TEXT,
    started_at REAL,
    finished_at REAL,
    dry_run INTEGER NOT NULL DEFAULT 0,  -- from the request, for queries
    replay_of TEXT  -- likewise
) WITHOUT ROWID;
CREATE INDEX runs_by_workflow ON runs (workflow, id);
CREATE INDEX runs_by_status ON runs (status, id);
CREATE INDEX runs_by_workflow_and_status ON runs (workflow, status, id);
CREATE INDEX runs_by_trigger ON runs (trigger, id);
CREATE INDEX runs_by_parent ON runs (parent, id) WHERE parent IS NOT NULL;
CREATE INDEX runs_by_schedule ON runs (workflow, scheduled_at) WHERE scheduled_at IS NOT NULL;
CREATE UNIQUE INDEX runs_by_unique_key ON runs (unique_key) WHERE unique_key IS NOT NULL;

-- Changes whenever a run is taken over, so that an owner need not ask after each of its own.
CREATE TABLE takeover_stamp (stamp TEXT NOT NULL);
INSERT INTO takeover_stamp VALUES ('');

CREATE TABLE stages (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    id TEXT NOT NULL,
    status TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    reason TEXT,
    outcome TEXT,  -- JSON
    started_at REAL,
    finished_at REAL,
    warning TEXT,
    interruptions INTEGER NOT NULL,
    workers TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

CREATE TABLE logs (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    line INTEGER NOT NULL,
    at REAL NOT NULL,
    step TEXT,
    level TEXT NOT NULL,
    text TEXT NOT NULL,
    printed INTEGER NOT NULL,
    PRIMARY KEY (run_id, line)
) WITHOUT ROWID;

CREATE TABLE secrets (
    name TEXT PRIMARY KEY,
    sealed BLOB NOT NULL,
    author TEXT NOT NULL,
    created_at REAL NOT NULL
);

CREATE TABLE audit (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at REAL NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL,
    detail TEXT NOT NULL
);
CREATE INDEX audit_by_subject ON audit (subject, id);

-- How far each trigger has got. The key names a schedule or a watched resource, so it survives other edits.
CREATE TABLE cursors (
    workflow TEXT NOT NULL,
    key TEXT NOT NULL,
    handled_until REAL NOT NULL,
    content TEXT,
    PRIMARY KEY (workflow, key)
) WITHOUT ROWID;

CREATE TABLE pauses (
    workflow TEXT PRIMARY KEY,
    paused_by TEXT NOT NULL
) WITHOUT ROWID;

-- What must happen only once: the alert for a missed deadline or a silence.
CREATE TABLE occurrences (
    key TEXT PRIMARY KEY,
    at REAL NOT NULL
) WITHOUT ROWID;

CREATE TABLE deliveries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    alert TEXT NOT NULL,
    channel TEXT NOT NULL,
    message TEXT NOT NULL,  -- JSON
    created_at REAL NOT NULL,
    attempts INTEGER NOT NULL,
    due_at REAL,  -- null once it is sent or given up
    error TEXT
);
CREATE INDEX deliveries_due ON deliveries (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE users (
    name TEXT PRIMARY KEY,
    role TEXT NOT NULL,
    password_hash TEXT,
    created_at REAL NOT NULL
) WITHOUT ROWID;

CREATE TABLE tokens (
    digest TEXT PRIMARY KEY,
    purpose TEXT NOT NULL,  -- api, session or link
    name TEXT NOT NULL,  -- of the token, or of a session's or link's user
    role TEXT,  -- null: the user's, as it is at the time
    hook TEXT,
    created_by TEXT NOT NULL,
    created_at REAL NOT NULL,
    expires_at REAL,
    revoked_at REAL
) WITHOUT ROWID;
