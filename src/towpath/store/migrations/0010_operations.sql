-- Which server is the active one, and until when by the database's clock.
CREATE TABLE server_lease (
    name TEXT PRIMARY KEY,
    holder TEXT NOT NULL,
    expires_at REAL NOT NULL DEFAULT 0,
    note TEXT NOT NULL DEFAULT ''
);

CREATE TABLE drained_workers (
    name TEXT PRIMARY KEY,
    drained_by TEXT NOT NULL,
    drained_at REAL NOT NULL
);

-- One row. The spool holds the same id, and a node refuses one that does not.
CREATE TABLE spool_identity (
    one INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    location TEXT
);

-- What a restore has set aside until someone has looked at it.
CREATE TABLE restore_holds (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    detail TEXT NOT NULL,
    PRIMARY KEY (kind, name)
);

-- Whose name a user of single sign-on has. It outlasts the user.
CREATE TABLE identities (
    name TEXT PRIMARY KEY,
    issuer TEXT NOT NULL,
    subject TEXT NOT NULL,
    UNIQUE (issuer, subject)
);
