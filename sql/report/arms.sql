-- One row per listed arm, with its counts in the periods from `first` to before `stop`.
-- First come those with the most traffic, now or in those periods.
WITH counted AS (
    SELECT slot, arm, sum(views) AS views, sum(clicks) AS clicks
    FROM {{ schema }}.cells
    WHERE slot IN ({{ slots }}) AND period >= {{ first }} AND period < {{ stop }}
    GROUP BY slot, arm
)
SELECT listed.*, CAST(coalesce(views, 0) AS BIGINT) AS views, coalesce(clicks, 0) AS clicks
FROM ({{ listed }}) AS listed
LEFT JOIN counted USING (slot, arm)
ORDER BY slot, share + coalesce(views / (1.0 + sum(views) OVER (PARTITION BY slot)), 0) DESC, arm
