-- The publication from which `max_step` is measured: the last with an earlier as_of.
SELECT max(run_id) AS run_id
FROM {{ schema }}.runs
WHERE status = 'published' AND history_rows > 0
    AND (as_of < {{ as_of }} OR (as_of IS NULL AND {{ as_of is not none }}))
