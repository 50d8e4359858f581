-- One row per period that history covers and `daily_sums` does not, oldest first.
SELECT
    period, period_start, period_end, min(run_id) AS first_run,
    sum(runs.history_rows) AS history_rows
FROM {{ schema }}.in_force
JOIN {{ schema }}.runs USING (run_id)
WHERE coalesce(period_start >= (SELECT max(seen_until) FROM {{ schema }}.daily_sums), TRUE)
GROUP BY period, period_start, period_end
ORDER BY period
