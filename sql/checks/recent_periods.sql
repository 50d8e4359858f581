-- The newest periods that hold events, newest first.
SELECT period, views, clicks
FROM {{ schema }}.periods
WHERE period < {{ before }}
ORDER BY period DESC
LIMIT {{ most }}
