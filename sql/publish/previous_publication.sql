-- The last publication before a run, of those whose history is kept.
SELECT max(earlier.run_id) AS run_id
FROM {{ schema }}.runs AS earlier
WHERE earlier.status = 'published' AND earlier.history_rows > 0 AND earlier.run_id < {{ run_id }}
