-- One row, for the publication now in force; none if no arm is live.
SELECT run_id, published_at, fatigue_rate
FROM {{ schema }}.runs
WHERE run_id = (SELECT min(run_id) FROM {{ schema }}.allocation)
