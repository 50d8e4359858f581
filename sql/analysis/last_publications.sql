-- One row for the live run, and one for the publication before it.
SELECT run_id, as_of, discount, settings_digest, arms_digest, history_rows, message
FROM {{ schema }}.runs
WHERE status = 'published' AND run_id <= (SELECT live_run FROM {{ schema }}.state)
ORDER BY run_id DESC
LIMIT 2
