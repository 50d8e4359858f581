-- One row per given slot, arm and bucket of `width` periods, counted from period `first`.
SELECT
    slot, arm, CAST(floor((period - {{ first }}) / {{ width | float }}) AS BIGINT) AS bucket,
    CAST(sum(views) AS DOUBLE PRECISION) AS views, sum(clicks) AS clicks
FROM {{ schema }}.cells
WHERE slot IN ({{ slots }}) AND period >= {{ first }} AND period < {{ stop }}
GROUP BY 1, 2, 3
