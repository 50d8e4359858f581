-- One row for each of the newest closed periods that hold data, the newest first.
SELECT period, views, clicks
FROM {{ schema }}.periods
WHERE period < {{ closed_before }}
ORDER BY period DESC
LIMIT {{ most }}
