-- One row if the tallies have a slot and arm that were counted before.
SELECT 1 AS found
FROM {{ schema }}.cells
JOIN (SELECT DISTINCT slot, arm FROM ({{ tallies }}) AS tallies) AS arms USING (slot, arm)
LIMIT 1
