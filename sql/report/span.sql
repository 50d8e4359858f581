-- One row: the first and last closed period with counts, and the pairs that the live run holds.
SELECT min(period) AS first, max(period) AS last, (SELECT count(*) FROM {{ schema }}.posterior) AS pairs
FROM {{ schema }}.periods
JOIN {{ schema }}.state ON period < closed_before
