-- One row per position of an arm in a run.
SELECT position, thompson_share, share, bound_by
FROM {{ schema }}.allocation_rows
WHERE run_id = {{ run_id }} AND slot = {{ slot }} AND arm = {{ arm }}
ORDER BY position
