{% from "migrations/macros.sql" import describe, id_type %}
CREATE TABLE factor_rows (
    run_id BIGINT NOT NULL,
    factor TEXT NOT NULL,
    value {{ id_type() }},
    arm {{ id_type() }},
    lift DOUBLE PRECISION NOT NULL,
    lift_low DOUBLE PRECISION NOT NULL,
    lift_high DOUBLE PRECISION NOT NULL,
    importance DOUBLE PRECISION NOT NULL,
    inherited BOOLEAN NOT NULL  -- a trait's row again, for one arm that has it
);

{% if dialect == "postgresql" %}
CREATE INDEX factors_by_run ON factor_rows (run_id);
{% endif %}

CREATE VIEW factors AS
SELECT run_id, factor, value, arm, lift, lift_low, lift_high, importance
FROM factor_rows
WHERE NOT inherited AND run_id = (SELECT live_run FROM state);

{{ describe("VIEW", {
    "factors": "What arms, parts and attributes are worth in the live run. One row per arm, per value of a part or a feature, and per arm and value of a slot's part.",
}, {
    "run_id": "The run that published the row.",
    "factor": "The name of the part or the feature, or arm for an arm's worth in all slots.",
    "value": "The value of the part or the feature.",
    "arm": "With a value, the arm whose fit to that value the row gives. NULL where the row holds for every arm.",
    "lift": "What it multiplies the rate of clicks or outcomes by, beside the average of its kind. 1.2 is 20% more.",
    "lift_low": "The lower end of the central 95% interval of lift.",
    "lift_high": "The upper end of the central 95% interval of lift.",
    "importance": "How much this kind of row matters at all: the learned standard deviation of the log of its lifts.",
}) }}
