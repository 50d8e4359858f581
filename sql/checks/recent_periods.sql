-- The periods that hold events, newest first: all that the live run has not applied, and enough
-- before them to show what is usual, however long a check has been failing.
SELECT period, views, clicks
FROM {{ schema }}.periods
WHERE period < {{ before }}
ORDER BY period DESC
LIMIT {{ most + unpublished }}
