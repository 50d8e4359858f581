{% from "migrations/macros.sql" import describe, describe_columns, id_type %}
DROP TABLE sightings;
-- An arm's totals in a recent period, from each run that found them new or changed.
CREATE TABLE sightings (
    closed_before BIGINT NOT NULL,  -- the run's
    period BIGINT NOT NULL,
    arm {{ id_type() }} NOT NULL,
    views DOUBLE PRECISION NOT NULL,
    outcomes DOUBLE PRECISION NOT NULL
);
{% if dialect == "postgresql" %}
CREATE INDEX sightings_by_period ON sightings (period);
CREATE INDEX sightings_by_run ON sightings (closed_before);
{% endif %}

CREATE TABLE delay_rows (
    arm {{ id_type() }},
    age INTEGER NOT NULL,
    hours DOUBLE PRECISION NOT NULL,
    share DOUBLE PRECISION NOT NULL
);

CREATE VIEW delays AS SELECT arm, age, hours, share FROM delay_rows;

{{ describe("VIEW", {
    "delays": "How late outcomes are. One row per age for the typical arm, and for each arm that differs from it.",
}, {
    "arm": "An arm with a curve of its own, or NULL for all the others.",
    "age": "The periods from the view's to the outcome's: 0 is the same period.",
    "hours": "The hours from the start of the view's period to the end of that age.",
    "share": "The share of outcomes that is in by then. It is 1 at the oldest age at which any has come.",
}) }}

{% for column in ("outcomes", "capped_alpha", "log_values") %}
ALTER TABLE dormant ADD COLUMN {{ column | identifier }} DOUBLE PRECISION;
{% endfor %}
{% for column in ("outcomes", "capped_alpha", "order_value", "click_lift") %}
ALTER TABLE posterior_rows ADD COLUMN {{ column | identifier }} DOUBLE PRECISION;
{% endfor %}

CREATE OR REPLACE VIEW posterior_history AS
SELECT
    run_id, slot, arm, live, alpha, gamma, spread, mean, mean_low, mean_high, prob_best,
    noise_variance, variance_dof, effective_gamma, slot_mean, arm_lift, prob_jumped, sharpening,
    bid, min_share, max_share, runs.as_of, posterior_rows.discount, runs.fatigue_rate,
    runs.published_at, weight, set_aside, prior_alpha, prior_gamma, factor, age, slot_clicks,
    optimism, explore, outcomes, capped_alpha, order_value, click_lift
FROM posterior_rows
JOIN runs USING (run_id)
WHERE runs.status = 'published';

CREATE OR REPLACE VIEW posterior AS
SELECT * FROM posterior_history WHERE run_id = (SELECT live_run FROM state);

{{ describe_columns(["posterior", "posterior_history"], {
    "outcomes": "With a reward under gamma_poisson, the discounted number of orders behind alpha.",
    "capped_alpha": "alpha, less the part of huge orders that is shared among all arms.",
    "order_value": "What an order is expected to be worth, net of refunds. mean is this times the rate of orders.",
    "click_lift": "What the arm's CTR multiplies the prior of its outcome rate by; NULL where clicks are not seen to predict outcomes.",
}) }}
