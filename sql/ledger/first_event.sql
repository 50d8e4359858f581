-- The earliest event in the files that have not changed.
SELECT min(first_event) AS first_event
FROM {{ schema }}.parts
WHERE NOT purged AND file NOT IN ({{ other_than }})
