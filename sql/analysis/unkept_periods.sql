-- One row per period that `daily_sums` lacks, and that history covers or that has a holdout; oldest first.
SELECT
    period, period_start, period_end, first_run, coalesce(holdout_views, 0) > 0 AS has_holdout,
    coalesce(history_rows, (SELECT max(history_rows) FROM {{ schema }}.runs), 0) AS history_rows
FROM {{ schema }}.periods
LEFT JOIN (
    SELECT period, min(run_id) AS first_run, sum(history_rows) AS history_rows
    FROM {{ schema }}.in_force
    JOIN {{ schema }}.runs USING (run_id)
    GROUP BY period
) AS covered USING (period)
WHERE (first_run IS NOT NULL OR holdout_views > 0)
    AND period < (SELECT closed_before FROM {{ schema }}.state)
    AND coalesce(period_start >= (SELECT max(seen_until) FROM {{ schema }}.daily_sums), TRUE)
ORDER BY period
