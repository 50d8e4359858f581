-- Of a run's rows that are ever served: how many have no end, and the last end.
SELECT count(*) - count(ends_at) AS endless, max(ends_at) AS last_end
FROM {{ schema }}.allocation_rows
WHERE run_id = {{ run_id }} AND arm IS NOT NULL AND share > 0
