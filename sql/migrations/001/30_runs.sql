{% from "migrations/macros.sql" import id_type %}
CREATE TABLE runs (
    run_id BIGINT NOT NULL,
    as_of TIMESTAMPTZ,
    status TEXT NOT NULL,
    started_at TIMESTAMPTZ NOT NULL,
    finished_at TIMESTAMPTZ,
    published_at TIMESTAMPTZ,
    rows_read BIGINT NOT NULL,
    rows_rejected BIGINT NOT NULL,
    periods_applied BIGINT NOT NULL,
    discount DOUBLE PRECISION,
    fatigue_rate DOUBLE PRECISION,
    message TEXT,
    revision BIGINT,   -- of the counts behind a publication
    parameters TEXT,   -- of the model behind it, as JSON
    settings_digest TEXT,
    arms_digest TEXT,
    history_rows BIGINT NOT NULL  -- 0 once pruned
);

-- One row per run and check.
CREATE TABLE checks (
    run_id BIGINT NOT NULL,
    name TEXT NOT NULL,
    passed BOOLEAN NOT NULL,
    detail TEXT NOT NULL
);

-- One row per share of the slots that a mapped task has drawn for an open run.
CREATE TABLE drawn_shards (
    run_id BIGINT NOT NULL,
    shard INTEGER NOT NULL,
    ticket TEXT NOT NULL,  -- a digest of all that the draw depended on
    history_rows BIGINT NOT NULL,
    conflicts TEXT NOT NULL,  -- as JSON
    PRIMARY KEY (run_id, shard)
);

-- One row per slot and arm that the newest period did not see.
CREATE TABLE absences (
    slot {{ id_type() }} NOT NULL,
    arm {{ id_type() }} NOT NULL,
    last_period BIGINT NOT NULL,
    first_missed BIGINT NOT NULL,
    missed_periods BIGINT NOT NULL,
    owed_views DOUBLE PRECISION NOT NULL,
    retired BOOLEAN NOT NULL
);
