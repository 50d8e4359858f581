-- One period of the Dynamic Gamma-Poisson model, for every slot and arm:
--     alpha ← discount·alpha + weight·clicks
--     gamma ← discount·gamma + weight·views
-- `steps` holds each pair's own discount and weight, and what one of its views counts for.
{% include "storage/hash_joins.sql" %}
INSERT INTO {{ schema }}.evidence (period, pair, slot, arm, alpha, gamma)
WITH previous AS (
    -- PostgreSQL raises on underflow, so what cannot matter becomes 0.
    SELECT
        slot,
        arm,
        CASE WHEN abs(alpha) > {{ negligible }} THEN alpha ELSE 0 END AS alpha,
        CASE WHEN gamma > {{ negligible }} THEN gamma ELSE 0 END AS gamma
    FROM {{ schema }}.evidence
),

counted AS (
{% if by_arrival %}
    SELECT slot, arm, arrived AS clicks, due AS views, 1 AS exposure FROM steps
{% else %}
    SELECT slot, arm, sum(clicks) AS clicks, CAST(sum(views) AS DOUBLE PRECISION) AS views
    FROM {{ schema }}.cells
    WHERE period = {{ period }}
    GROUP BY slot, arm
{% endif %}
)

SELECT
    {{ period }} AS period,
    pair,
    slot,
    arm,
    discount * coalesce(alpha, 0) + weight * coalesce(clicks, 0) AS alpha,
    discount * coalesce(gamma, 0) + weight * coalesce(views * exposure, 0) AS gamma
FROM steps
LEFT JOIN previous USING (slot, arm)
LEFT JOIN counted USING (slot, arm)
