-- What has been read, and how far the bandit has got. Periods go by their numbers.
CREATE TABLE schema_version (version INTEGER NOT NULL);

-- One row.
CREATE TABLE state (
    layout TEXT,                  -- the period, zone and mappings behind `cells`, as JSON
    closed_before BIGINT,         -- the periods before this one are due
    applied_before BIGINT,        -- the periods before this one are in `evidence`
    pruned_before BIGINT,         -- the user gave up the counts before this period
    revision BIGINT NOT NULL,     -- rises whenever the source or the clock does
    applied TEXT,                 -- a digest of the revision and the model behind `evidence`
    recompute BOOLEAN NOT NULL,   -- `evidence` must be summed afresh from `cells`
    parameters TEXT,              -- the model behind `evidence`, as JSON
    seen_fresh BOOLEAN NOT NULL,
    checked_totals TEXT,          -- what the checks remember between runs, as JSON
    live_run BIGINT,
    pinned_run BIGINT             -- the run that a rollback holds
);
INSERT INTO state (revision, recompute, seen_fresh) VALUES (0, FALSE, FALSE);

-- One row per source file now present.
CREATE TABLE files (file TEXT NOT NULL, stamp TEXT NOT NULL);

-- One row per file and period; a table's file is ''. Rows with no time have a NULL period.
CREATE TABLE parts (
    file TEXT NOT NULL,
    period BIGINT,
    rows_read BIGINT NOT NULL,
    checksum BIGINT NOT NULL,
    first_event DOUBLE PRECISION,  -- epoch seconds
    last_event DOUBLE PRECISION,
    purged BOOLEAN NOT NULL        -- its events are gone, and its counts remain
);

-- One row per file, period and reason.
CREATE TABLE rejections (
    file TEXT NOT NULL,
    period BIGINT,
    reason TEXT NOT NULL,
    rows_rejected BIGINT NOT NULL,
    views DOUBLE PRECISION NOT NULL,
    rows_without_views BIGINT NOT NULL,
    example TEXT
);
