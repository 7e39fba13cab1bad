-- The current workflows that were generated, and the definition that each comes from.
CREATE TABLE generated (
    workflow TEXT PRIMARY KEY,
    source_kind TEXT NOT NULL,
    source_name TEXT NOT NULL
);
