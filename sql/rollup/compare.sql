-- One row per cell that differs between `cells` and the new tallies. The tallies replace what
-- a recounted period holds, and go on top of what an extended one holds.
{% import "rollup/macros.sql" as rollup with context %}
CREATE TEMPORARY TABLE changes AS
WITH pieces AS (
    SELECT *, FALSE AS in_old, TRUE AS in_new
    FROM (
{% include "rollup/picked.sql" %}

    ) AS picked
    UNION ALL
    SELECT
        period, slot, arm, position, repeat, views, clicks, spread,
        TRUE, coalesce(period IN ({{ extended }}), FALSE)
    FROM {{ schema }}.cells
    WHERE period BETWEEN {{ periods | min }} AND {{ periods | max }} AND period IN ({{ periods }})
),

centred AS (
    SELECT
        *
        {% if shape.takes_rewards %}
        , sum(clicks) OVER cell / nullif(sum(views) OVER cell, 0) AS centre
        {% endif %}
    FROM pieces
    WINDOW cell AS (PARTITION BY period, slot, arm, position, repeat, in_new)
),

compared AS (
    SELECT
        period, slot, arm, position, repeat,
        bool_or(in_old) AS in_old,
        CAST(sum(CASE WHEN in_old THEN views ELSE 0 END) AS BIGINT) AS old_views,
        sum(CASE WHEN in_old THEN clicks ELSE 0 END) AS old_clicks,
        sum(CASE WHEN in_old THEN spread ELSE 0 END) AS old_spread,
        bool_or(in_new) AS in_new,
        CAST(sum(CASE WHEN in_new THEN views ELSE 0 END) AS BIGINT) AS new_views,
        sum(CASE WHEN in_new THEN clicks ELSE 0 END) AS new_clicks,
        {% if shape.takes_rewards %}{{ rollup.pooled_spread("in_new" | safe) }}{% else %}{{ 0.0 }}{% endif %} AS new_spread
    FROM centred
    GROUP BY period, slot, arm, position, repeat
)

SELECT *
FROM compared
-- The tolerances pass over sums that differ only by the order of their terms.
WHERE in_old <> in_new
    OR old_views <> new_views
    OR abs(old_clicks - new_clicks) > 1e-14 * abs(old_clicks)
    OR abs(old_spread - new_spread) > 1e-6 * old_spread + 1e-12
