-- One row per arm of the given slots, up to `most` a slot. `place` counts from 0, and puts first
-- the arms that have the most traffic now, or had it lately.
WITH shares AS (
    SELECT
        slot, arm, sum(CASE WHEN position = 1 THEN share ELSE 0 END) AS share, sum(share) AS on_page,
        coalesce(max(CASE WHEN position = 1 THEN bound_by END), max(bound_by)) AS bound_by
    FROM {{ schema }}.allocation
    WHERE slot IN ({{ slots }})
    GROUP BY slot, arm
),
arms AS (
    SELECT
        slot, arm, live, mean, mean_low, mean_high, prob_best, bid, min_share, max_share, bound_by,
        coalesce(share, 0) AS share, coalesce(on_page, 0) AS on_page,
        gamma / (1 + sum(gamma) OVER (PARTITION BY slot)) AS lately,
        1 - coalesce(sum(share) OVER (PARTITION BY slot), 0) AS unfilled
    FROM {{ schema }}.posterior
    LEFT JOIN shares USING (slot, arm)
    WHERE slot IN ({{ slots }})
),
ranked AS (
    SELECT *, row_number() OVER (PARTITION BY slot ORDER BY share + lately DESC, arm) - 1 AS place
    FROM arms
)
SELECT * FROM ranked WHERE place < {{ most }}
