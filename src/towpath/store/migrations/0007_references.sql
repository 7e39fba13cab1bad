-- The values of external references that offerings have pinned.
CREATE TABLE pinned_references (
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (name, version)
);
