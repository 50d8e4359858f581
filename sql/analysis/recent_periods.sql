-- One row for each of the newest periods that history covers, newest first.
SELECT period, min(period_start) AS period_start, sum(runs.history_rows) AS history_rows
FROM {{ schema }}.in_force
JOIN {{ schema }}.runs USING (run_id)
GROUP BY period
ORDER BY period DESC
LIMIT {{ periods }}
