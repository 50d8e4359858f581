{% from "migrations/macros.sql" import describe, id_type %}
-- The next run steps the model through `cells` from the start.
UPDATE state SET recompute = TRUE, parameters = NULL;
DELETE FROM factors_by_period;
DROP TABLE evidence;
DROP TABLE absences;
DROP TABLE sampled_slots;
DROP TABLE sampled_cells;

-- One row per slot and arm: the recurrence, through the last period applied.
CREATE TABLE evidence (
    period BIGINT NOT NULL,
    pair INTEGER NOT NULL,  -- its row in the newest checkpoint
    slot {{ id_type() }} NOT NULL,
    arm {{ id_type() }} NOT NULL,
    alpha DOUBLE PRECISION NOT NULL,
    gamma DOUBLE PRECISION NOT NULL
);

-- The model's whole state before some periods, from which late rows are stepped again. The pieces
-- of one checkpoint join into an Arrow IPC stream with a row for each slot and arm.
CREATE TABLE checkpoints (
    before BIGINT NOT NULL,
    piece INTEGER NOT NULL,
    -- They are compressed already.
    bytes BYTEA NOT NULL{% if dialect == "duckdb" %} USING COMPRESSION uncompressed{% endif %}

);
{% if dialect == "postgresql" %}
ALTER TABLE checkpoints ALTER COLUMN bytes SET STORAGE EXTERNAL;
{% endif %}

-- One row each time that a long-unseen slot and arm left the state, with its evidence.
CREATE TABLE dormant (
    left_before BIGINT NOT NULL,
    slot {{ id_type() }} NOT NULL,
    arm {{ id_type() }} NOT NULL,
    period DOUBLE PRECISION NOT NULL,  -- as of which the sums stand
    alpha DOUBLE PRECISION NOT NULL,
    gamma DOUBLE PRECISION NOT NULL,
    effective_gamma DOUBLE PRECISION NOT NULL,
    spread DOUBLE PRECISION NOT NULL,
    age DOUBLE PRECISION NOT NULL
);

-- One row per recent run and recent period: its totals as they then stood.
CREATE TABLE sightings (
    closed_before BIGINT NOT NULL,
    period BIGINT NOT NULL,
    views DOUBLE PRECISION NOT NULL,
    clicks DOUBLE PRECISION NOT NULL
);

CREATE TABLE surprise_rows (
    period BIGINT NOT NULL,
    slot {{ id_type() }} NOT NULL,
    arm {{ id_type() }} NOT NULL,
    kind TEXT NOT NULL,
    views BIGINT NOT NULL,
    clicks DOUBLE PRECISION NOT NULL,
    clicks_due DOUBLE PRECISION NOT NULL
);

CREATE VIEW surprises AS
SELECT periods.period_start, slot, arm, kind, surprise_rows.views, surprise_rows.clicks, clicks_due
FROM surprise_rows
JOIN periods USING (period);

{% if dialect == "postgresql" %}
CREATE INDEX dormant_by_arm ON dormant (arm);
CREATE INDEX dormant_by_period ON dormant (left_before);
CREATE INDEX surprises_by_period ON surprise_rows (period);
{% endif %}

{{ describe("VIEW", {
    "surprises": "Counts that the evidence had all but ruled out. One row per period, slot and arm, for the 100 largest of each period.",
}, {
    "period_start": "When the period begins.",
    "slot": "The place to fill.",
    "arm": "The candidate for the slot.",
    "kind": "changed, if they were believed; else why they were set aside, as in posterior.set_aside.",
    "views": "The number of views.",
    "clicks": "The number of clicks.",
    "clicks_due": "The clicks that the evidence led the model to expect.",
}) }}
