-- The periods that keep counts of rows which the source no longer has: one row for the oldest, which
-- retention takes, and one for those that follow an intact period.
WITH by_period AS (
    SELECT period, bool_or(purged) AS is_kept
    FROM {{ schema }}.parts
    WHERE period IS NOT NULL
    GROUP BY period
),

kept AS (
    SELECT period, coalesce(period > (SELECT min(period) FROM by_period WHERE NOT is_kept), FALSE) AS is_recent
    FROM by_period
    WHERE is_kept
)

SELECT count(*) AS periods, min(period) AS first, max(period) AS last
FROM kept
GROUP BY is_recent
ORDER BY is_recent
