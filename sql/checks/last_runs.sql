SELECT run_id, status, as_of, started_at, finished_at, rows_read, rows_rejected, message
FROM {{ schema }}.runs
ORDER BY run_id DESC
LIMIT {{ most }}
