{% from "migrations/macros.sql" import describe, id_type %}
-- What a cell holds beside `clicks`. NULL stands for 0, and costs other bandits no room.
{% for table in ("cells", "remains") %}
{% for column in ("outcomes", "log_values", "log_squares", "refunded", "early_clicks") %}
ALTER TABLE {{ table | identifier }} ADD COLUMN {{ column | identifier }} DOUBLE PRECISION;
{% endfor %}
{% endfor %}
-- outcomes      how many there were; with a reward, those above 0
-- log_values    the sum of ln(reward) over them
-- log_squares   the sum of ln(reward)²
-- refunded      minus the sum of the rewards below 0
-- early_clicks  the clicks, where `clicks` holds outcomes or rewards

-- As `restated_from`, but a changed outcome marks the period in which it came, not its view's.
ALTER TABLE state ADD COLUMN rearrived_from BIGINT;
ALTER TABLE state ADD COLUMN outcomes_before BIGINT;  -- those that came earlier are counted

ALTER TABLE periods ADD COLUMN outcomes DOUBLE PRECISION;
ALTER TABLE periods ADD COLUMN early_clicks DOUBLE PRECISION;

-- The outcomes of `cells` again, by how many periods after its view's each one came.
CREATE TABLE outcome_ages (
    period BIGINT NOT NULL,  -- the view's
    slot {{ id_type() }} NOT NULL,
    arm {{ id_type() }} NOT NULL,
    age INTEGER NOT NULL,
    outcomes DOUBLE PRECISION NOT NULL,
    clicks DOUBLE PRECISION,
    log_values DOUBLE PRECISION,
    log_squares DOUBLE PRECISION
);
{% if dialect == "postgresql" %}
CREATE INDEX outcome_ages_by_period ON outcome_ages (period);
{% endif %}

CREATE OR REPLACE VIEW counts AS
SELECT
    periods.period_start, cells.slot, cells.arm, cells.position, cells.repeat,
    cells.views, cells.clicks, cells.spread,
    coalesce(cells.outcomes, 0) AS outcomes, coalesce(cells.early_clicks, 0) AS early_clicks
FROM cells
JOIN periods USING (period)
WHERE cells.period < (SELECT closed_before FROM state);

{% set slot = {"slot": "The place to fill."} %}
{% set arm = {"arm": "The candidate for the slot."} %}
{% set period_start = {"period_start": "When the period begins."} %}
{{ describe("VIEW", {
    "counts": "What was shown and clicked. One row per finished period, slot, arm, position and repeat.",
}, period_start, slot, arm, {
    "position": "The rank within the slot; 1 is the top or unmapped, 0 unknown.",
    "repeat": "The user's earlier views of the arm; 0 if unmapped.",
    "views": "The number of views.",
    "clicks": "What these views earned: clicks, outcomes or, with a reward, the sum of rewards.",
    "spread": "For the normal families, the sum of squared distances of rewards from their mean.",
    "outcomes": "The number of outcomes behind clicks, refunds apart; 0 if only clicks are mapped.",
    "early_clicks": "The number of clicks, where the column clicks holds outcomes or rewards.",
}) }}
