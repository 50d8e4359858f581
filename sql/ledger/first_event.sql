-- The earliest event after `since` in the files that have not changed.
SELECT min(first_event) AS first_event
FROM {{ schema }}.parts
WHERE NOT purged AND first_event > {{ since }} AND file NOT IN ({{ other_than }})
