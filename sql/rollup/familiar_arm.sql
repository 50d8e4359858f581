-- One row if the tallies have a slot and arm that were counted before.
SELECT slot, arm FROM {{ schema }}.cells
INTERSECT
SELECT slot, arm FROM ({{ tallies }}) AS tallies
LIMIT 1
