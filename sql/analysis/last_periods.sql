-- One row: the span of the closed periods among the last `most`.
SELECT min(period) AS first, max(period) + 1 AS stop
FROM {{ schema }}.periods
JOIN {{ schema }}.state ON period < closed_before AND period >= closed_before - {{ most }}
