{% from "migrations/macros.sql" import id_type %}
-- What has been read of [outcomes] and [clicks], and the views that it names. `section` is one of
-- those two words. Times are epoch seconds.

-- One row per file now present.
CREATE TABLE outcome_files (section TEXT NOT NULL, file TEXT NOT NULL, stamp TEXT NOT NULL);

-- One row per distinct row of each file; a table's file is ''.
CREATE TABLE outcome_rows (
    section TEXT NOT NULL,
    file {{ id_type() }} NOT NULL,
    digest BIGINT NOT NULL,          -- of all that was read
    copies BIGINT NOT NULL,
    seconds DOUBLE PRECISION,
    period BIGINT,
    latest_view DOUBLE PRECISION,    -- no view after this can have led to it
    id TEXT,
    impression TEXT,
    slot {{ id_type() }},
    arm {{ id_type() }},
    view_period BIGINT,              -- of `viewed_at`
    reward DOUBLE PRECISION NOT NULL,
    problem TEXT,                    -- why it cannot be used
    is_fault BOOLEAN NOT NULL,       -- unlike a Total line, or an order that no view led to
    written DOUBLE PRECISION NOT NULL,  -- when its file was; 0 in a table
    revision BIGINT NOT NULL,        -- the state's, before it was read
    gone BOOLEAN NOT NULL            -- it has left the source, and still counts
);

-- The views whose ids some outcome has. They outlive the source's rows.
CREATE TABLE named_views (
    impression TEXT NOT NULL,
    seconds DOUBLE PRECISION NOT NULL,
    period BIGINT NOT NULL,
    slot {{ id_type() }} NOT NULL,
    arm {{ id_type() }} NOT NULL,
    position INTEGER NOT NULL,
    repeat INTEGER NOT NULL
);

-- Files cannot be searched by id, so the views of the last window are kept here.
CREATE TABLE recent_views (
    day INTEGER NOT NULL,
    digest BIGINT NOT NULL,  -- of the impression id
    seconds DOUBLE PRECISION NOT NULL,
    position INTEGER NOT NULL,
    repeat INTEGER NOT NULL,
    slot {{ id_type() }} NOT NULL,
    arm {{ id_type() }} NOT NULL
);
CREATE TABLE recent_periods (period BIGINT NOT NULL);  -- those that `recent_views` has

{% if dialect == "postgresql" %}
CREATE INDEX outcome_rows_by_period ON outcome_rows (period);
CREATE INDEX outcome_rows_by_file ON outcome_rows (file);
CREATE INDEX outcome_rows_by_revision ON outcome_rows (revision);
CREATE INDEX named_views_by_period ON named_views (period);
-- With the day first, new views fill a small part of the index.
CREATE INDEX recent_views_by_id ON recent_views (day, digest);
{% endif %}
