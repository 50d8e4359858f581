{% from "migrations/macros.sql" import id_type %}
-- One row per run, slot, position and live arm.
CREATE TABLE allocation_rows (
    run_id BIGINT NOT NULL,
    slot {{ id_type() }} NOT NULL,
    position INTEGER NOT NULL,
    arm {{ id_type() }} NOT NULL,
    share DOUBLE PRECISION NOT NULL,
    share_from DOUBLE PRECISION NOT NULL,
    share_to DOUBLE PRECISION NOT NULL,
    thompson_share DOUBLE PRECISION NOT NULL,
    bound_by TEXT
);

-- One row per run, slot, slate and position.
CREATE TABLE slate_rows (
    run_id BIGINT NOT NULL,
    slot {{ id_type() }} NOT NULL,
    slate INTEGER NOT NULL,
    position INTEGER NOT NULL,
    arm {{ id_type() }} NOT NULL,
    share_from DOUBLE PRECISION NOT NULL,
    share_to DOUBLE PRECISION NOT NULL
);

{% if dialect == "postgresql" %}
CREATE INDEX posterior_by_run ON posterior_rows (run_id, slot);
CREATE INDEX allocation_by_run ON allocation_rows (run_id, slot);
CREATE INDEX slates_by_run ON slate_rows (run_id, slot);
{% endif %}

-- Readers see a run's rows only once `runs` and `state` point to them, which is one commit.
CREATE VIEW posterior_history AS
SELECT posterior_rows.*, runs.as_of, runs.discount, runs.fatigue_rate, runs.published_at
FROM posterior_rows
JOIN runs USING (run_id)
WHERE runs.status = 'published';

CREATE VIEW allocation_history AS
SELECT allocation_rows.*, runs.as_of, runs.published_at
FROM allocation_rows
JOIN runs USING (run_id)
WHERE runs.status = 'published';

CREATE VIEW posterior AS
SELECT * FROM posterior_history WHERE run_id = (SELECT live_run FROM state);

CREATE VIEW allocation AS
SELECT * FROM allocation_rows WHERE run_id = (SELECT live_run FROM state);

CREATE VIEW slates AS
SELECT * FROM slate_rows WHERE run_id = (SELECT live_run FROM state);
