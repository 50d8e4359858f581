-- The results of the last run that was checked.
SELECT name, passed, detail
FROM {{ schema }}.checks
WHERE run_id = (SELECT max(run_id) FROM {{ schema }}.checks)
ORDER BY name
