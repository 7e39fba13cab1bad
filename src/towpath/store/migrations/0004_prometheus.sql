-- One row for each call of a Prometheus-X connector that has started a run.
CREATE TABLE prometheus_exchanges (
    id TEXT PRIMARY KEY,
    delivery TEXT UNIQUE,  -- a hash of the offering, the chain id and the target id; a source has none
    active INTEGER NOT NULL,  -- it is under way, or its copies have yet to be removed
    exchange TEXT NOT NULL  -- JSON
);
CREATE INDEX prometheus_exchanges_active ON prometheus_exchanges (id) WHERE active = 1;
