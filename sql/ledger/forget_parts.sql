-- Deletes from `parts` or `rejections` the rows of the (file, period) pairs in `stale_parts`.
DELETE FROM {{ table }} AS stored
USING stale_parts
WHERE stored.file = stale_parts.file
    AND coalesce(stored.period, {{ timeless }}) = coalesce(stale_parts.period, {{ timeless }})
