INSERT INTO {{ schema }}.runs
    (run_id, status, started_at, rows_read, rows_rejected, periods_applied, history_rows)
SELECT coalesce(max(run_id), 0) + 1, 'running', {{ started_at }}, 0, 0, 0, 0
FROM {{ schema }}.runs
