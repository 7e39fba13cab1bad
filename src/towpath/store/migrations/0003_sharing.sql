CREATE TABLE identity (
    only_row INTEGER PRIMARY KEY CHECK (only_row = 1),
    document TEXT NOT NULL  -- JSON: this node's participant document
);

CREATE TABLE pins (
    offering TEXT NOT NULL,
    number INTEGER NOT NULL,
    versions TEXT NOT NULL,  -- JSON; empty once the offering is deleted
    pinned_by TEXT NOT NULL,
    pinned_at REAL NOT NULL,
    PRIMARY KEY (offering, number)
) WITHOUT ROWID;

CREATE TABLE latest_results (
    offering TEXT PRIMARY KEY,
    run_id TEXT NOT NULL
) WITHOUT ROWID;

-- Each participant's last word on a contract.
CREATE TABLE stances (
    contract TEXT NOT NULL,
    participant TEXT NOT NULL,
    statement TEXT NOT NULL,  -- JSON, signed
    stated_at REAL NOT NULL,  -- by its clock
    received_at REAL NOT NULL,
    PRIMARY KEY (contract, participant)
);

-- A revocation outlasts its stance, so that the same contract never comes back.
CREATE TABLE revocations (
    document TEXT PRIMARY KEY,  -- a digest
    participant TEXT NOT NULL
) WITHOUT ROWID;

-- The signatures that transfers were made under. They stay when a contract changes.
CREATE TABLE agreements (
    digest TEXT PRIMARY KEY,
    signatures TEXT NOT NULL  -- JSON
);

CREATE TABLE legs (
    transfer TEXT NOT NULL,
    position INTEGER NOT NULL,
    contract TEXT NOT NULL,
    consumer TEXT NOT NULL,
    active INTEGER NOT NULL,
    is_use INTEGER NOT NULL,  -- rows have left the provider, or still may
    leg TEXT NOT NULL,  -- JSON
    PRIMARY KEY (transfer, position)
);
CREATE INDEX legs_by_contract ON legs (contract, transfer);
CREATE INDEX legs_active ON legs (transfer) WHERE active = 1;
CREATE INDEX legs_used ON legs (contract, consumer, transfer) WHERE is_use = 1;

-- What a partner must hear, however long it is away.
CREATE TABLE letters (
    recipient TEXT NOT NULL,
    subject TEXT NOT NULL,
    operation TEXT NOT NULL,
    body TEXT NOT NULL,  -- JSON
    created_at REAL NOT NULL,
    PRIMARY KEY (recipient, subject)
);

CREATE TABLE nonces (
    nonce TEXT PRIMARY KEY,
    expires_at REAL NOT NULL
) WITHOUT ROWID;
