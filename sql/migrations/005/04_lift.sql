-- Lift now has a row for each way of estimating it, and for each thing that a view earns.
ALTER TABLE daily_sums ADD COLUMN basis TEXT DEFAULT 'shares';
ALTER TABLE daily_sums ADD COLUMN measure TEXT DEFAULT 'reward';
{% for name in ("holdout_views", "holdout_reward", "gap", "gap_views", "gap_noise", "gap_squares") %}
ALTER TABLE daily_sums ADD COLUMN {{ name | identifier }} DOUBLE PRECISION DEFAULT 0;
{% endfor %}

CREATE OR REPLACE VIEW plan_cells AS
WITH ranked AS (  -- positions can be compared only where both the plan and the counts have them
    SELECT CASE
        WHEN EXISTS (SELECT 1 FROM slate_rows) THEN EXISTS (SELECT 1 FROM cells WHERE position > 1)
        ELSE FALSE
    END AS by_position
),
-- The holdout is left out from when the counts tell it apart. Until then, it is part of the plan.
told AS (SELECT min(period) AS apart_from FROM periods WHERE holdout_views > 0),
plans AS (
    SELECT
        period, period_start, period_end, slot, position, arm, fraction, ends_at,
        CASE
            WHEN holdout IS NULL OR period >= (SELECT apart_from FROM told) THEN share
            ELSE share + holdout * (holdout_share - share)
        END AS share
    FROM in_force
    JOIN allocation_rows USING (run_id)
    WHERE arm IS NOT NULL AND coalesce(ends_at > period_start, TRUE)
),
sides AS (
    SELECT
        period, slot, position, arm,
        CASE WHEN ends_at < period_end THEN least(
            fraction,
            CAST(extract(epoch FROM ends_at - period_start) AS DOUBLE PRECISION)
                / CAST(extract(epoch FROM period_end - period_start) AS DOUBLE PRECISION)
        ) ELSE fraction END AS fraction,
        CASE WHEN share > 1e-9 THEN share ELSE 0 END AS share,
        0 AS views, 0 AS clicks, 0 AS excess, 0 AS spread, 0 AS outcomes, 0 AS early_clicks
    FROM plans
    UNION ALL
    -- Measured from the period's mean, rewards keep their precision when cells are merged.
    SELECT
        period, slot, position, arm, 0, NULL, cells.views, cells.clicks,
        cells.clicks - cells.views * periods.clicks / greatest(periods.views, 1), spread,
        coalesce(cells.outcomes, 0), coalesce(cells.early_clicks, 0)
    FROM cells
    JOIN periods USING (period)
    WHERE period IN (SELECT period FROM in_force) AND NOT holdout
),
arms AS (
    SELECT
        period, slot, CASE WHEN (SELECT by_position FROM ranked) THEN position ELSE 1 END AS position,
        arm, sum(fraction) AS live, coalesce(sum(fraction * share), 0) AS planned,
        CASE WHEN sum(fraction) > 0.999999 THEN min(share) ELSE 0 END AS least_share,
        coalesce(max(share), 0) AS most_share,
        CAST(sum(views) AS DOUBLE PRECISION) AS views, sum(clicks) AS clicks,
        sum(spread) + greatest(
            sum(excess * excess / greatest(views, 1))
                - sum(excess) * sum(excess) / greatest(sum(views), 1), 0
        ) AS spread,
        sum(outcomes) AS outcomes, sum(early_clicks) AS early_clicks
    FROM sides
    GROUP BY 1, 2, 3, 4
)
SELECT
    period, slot, position, arm, views, clicks, spread,
    least_share * max(live) OVER place / greatest(sum(planned) OVER place, 1e-9) AS least_share,
    most_share * max(live) OVER place / greatest(sum(planned) OVER place, 1e-9) AS most_share,
    planned / nullif(sum(planned) OVER place, 0) AS planned_share,
    live / nullif(sum(live) OVER place, 0) AS even_share,
    sum(views) OVER place AS all_views,
    sum(CASE WHEN live > 0 THEN views ELSE 0 END) OVER place AS live_views,
    sum(CASE WHEN live > 0 THEN clicks ELSE 0 END) OVER place AS live_clicks,
    outcomes, early_clicks
FROM arms
WINDOW place AS (PARTITION BY period, slot, position);
