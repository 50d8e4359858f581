-- One row: an arm's undiscounted counts in the periods that end at or before `as_of`.
SELECT
    CAST(coalesce(sum(cells.views), 0) AS BIGINT) AS views, coalesce(sum(cells.clicks), 0) AS clicks
FROM {{ schema }}.cells
JOIN {{ schema }}.periods USING (period)
WHERE slot = {{ slot }} AND arm = {{ arm }} AND period_end <= {{ as_of }}
