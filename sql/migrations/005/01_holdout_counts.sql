{% from "migrations/macros.sql" import describe %}
{% for table in ("cells", "remains", "named_views", "recent_views") %}
ALTER TABLE {{ table | identifier }} ADD COLUMN holdout BOOLEAN DEFAULT FALSE;
{% endfor %}
ALTER TABLE periods ADD COLUMN holdout_views BIGINT;  -- NULL for none

CREATE OR REPLACE VIEW counts AS
SELECT
    periods.period_start, cells.slot, cells.arm, cells.position, cells.repeat,
    cells.views, cells.clicks, cells.spread,
    coalesce(cells.outcomes, 0) AS outcomes, coalesce(cells.early_clicks, 0) AS early_clicks,
    cells.holdout
FROM cells
JOIN periods USING (period)
WHERE cells.period < (SELECT closed_before FROM state);

{% set slot = {"slot": "The place to fill."} %}
{% set arm = {"arm": "The candidate for the slot."} %}
{% set period_start = {"period_start": "When the period begins."} %}
{{ describe("VIEW", {
    "counts": "What was shown and clicked. One row per finished period, slot, arm, position, repeat and group.",
}, period_start, slot, arm, {
    "position": "The rank within the slot; 1 is the top or unmapped, 0 unknown.",
    "repeat": "The user's earlier views of the arm; 0 if unmapped.",
    "views": "The number of views.",
    "clicks": "What these views earned: clicks, outcomes or, with a reward, the sum of rewards.",
    "spread": "For the normal families, the sum of squared distances of rewards from their mean.",
    "outcomes": "The number of outcomes behind clicks, refunds apart; 0 if only clicks are mapped.",
    "early_clicks": "The number of clicks, where the column clicks holds outcomes or rewards.",
    "holdout": "Whether the views are those of held-out keys; false if unmapped.",
}) }}
