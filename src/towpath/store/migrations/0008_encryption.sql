-- One row for each encrypted definition. It outlasts a deletion, as the history does.
CREATE TABLE locks (
    subject TEXT PRIMARY KEY,  -- kind/name
    id TEXT NOT NULL UNIQUE,  -- of its key, which is new with each password
    by_node TEXT NOT NULL,  -- the key, wrapped with the node's
    by_password TEXT NOT NULL  -- JSON: the key, wrapped with the password, and Argon2's salt and costs
);

-- What has ever gone into a generated definition. Both are kind/name.
CREATE TABLE derivations (
    source TEXT NOT NULL,
    subject TEXT NOT NULL,
    PRIMARY KEY (source, subject)
) WITHOUT ROWID;

-- Changes with what is locked, so that any process can tell. It is random, since a rollback would repeat a count.
CREATE TABLE lock_stamp (stamp TEXT NOT NULL);
INSERT INTO lock_stamp VALUES ('');
