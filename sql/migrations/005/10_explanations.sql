{% from "migrations/macros.sql" import describe_columns, id_type %}
ALTER TABLE runs ADD COLUMN settings TEXT;
ALTER TABLE runs ADD COLUMN restated_from TIMESTAMPTZ;
ALTER TABLE checks ADD COLUMN made BOOLEAN DEFAULT TRUE;

-- The rows of the arms list that were not live when a run published.
CREATE TABLE idle_rows (
    run_id BIGINT NOT NULL,
    slot {{ id_type() }},
    start TEXT,  -- of the names of its slots, for a row that has many
    arm {{ id_type() }} NOT NULL,
    starts_at TIMESTAMPTZ,  -- if that was yet to come
    ends_at TIMESTAMPTZ  -- if that had passed
);

-- The slots whose limits could not all hold in a run.
CREATE TABLE conflict_rows (
    run_id BIGINT NOT NULL,
    slot {{ id_type() }} NOT NULL,
    conflict TEXT NOT NULL
);

{% if dialect == "postgresql" %}
CREATE INDEX idle_by_run ON idle_rows (run_id, arm);
CREATE INDEX conflicts_by_run ON conflict_rows (run_id);
{% endif %}

{{ describe_columns(["runs"], {
    "settings": "The model and allocation settings in force at the publication, and a digest of how its counts were made, as JSON.",
    "restated_from": "The start of the first period, of those applied before, whose counts it found changed.",
}) }}
{{ describe_columns(["checks"], {
    "passed": "False if it failed. A check that was not made does not fail.",
    "made": "False if the check could not be made, or is switched off.",
}) }}
