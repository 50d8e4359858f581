{% from "migrations/macros.sql" import id_type %}
-- One row per closed period and publication in force during it. A period is left out unless
-- publications that are still in history cover the whole of it.
--
-- A publication is in force from `published_at`. A simulation publishes after all its data, so
-- the periods that ended before the first publication go by `as_of`.
CREATE VIEW in_force AS
WITH published AS (
    SELECT run_id, published_at, max(as_of) OVER (ORDER BY run_id) AS as_of
    FROM runs
    WHERE status = 'published'
),
closed AS (
    SELECT
        period, period_start, period_end,
        CASE
            WHEN period_end > (SELECT min(published_at) FROM published) THEN 'published_at'
            ELSE 'as_of'
        END AS clock
    FROM periods
    WHERE period < (SELECT closed_before FROM state)
),
-- Merging the two timelines costs a sort, where a join on ranges would cost their product.
moments AS (
    SELECT clock, period_start AS moment, period, CAST(NULL AS BIGINT) AS run_id FROM closed
    UNION ALL
    SELECT 'published_at', published_at, NULL, run_id FROM published
    UNION ALL
    SELECT 'as_of', coalesce(as_of, TIMESTAMPTZ '1900-01-01 00:00:00+00'), NULL, run_id
    FROM published
),
stretches AS (
    SELECT
        clock, moment, lead(moment) OVER so_far AS next_moment,
        max(period) OVER so_far AS period, max(run_id) OVER so_far AS run_id
    FROM moments
    WINDOW so_far AS (PARTITION BY clock ORDER BY moment)
),
overlapping AS (
    SELECT
        closed.period, period_start, period_end, closed.clock, stretches.run_id,
        CAST(extract(epoch FROM least(next_moment, period_end) - moment) AS DOUBLE PRECISION)
            / CAST(extract(epoch FROM period_end - period_start) AS DOUBLE PRECISION) AS fraction,
        min(coalesce(runs.history_rows, 0)) OVER (PARTITION BY closed.period) > 0 AS covered
    FROM stretches
    JOIN closed ON closed.period = stretches.period AND closed.clock = stretches.clock
    LEFT JOIN runs ON runs.run_id = stretches.run_id
    WHERE moment < least(next_moment, period_end)
)
SELECT period, period_start, period_end, run_id, fraction, clock
FROM overlapping
WHERE covered;

-- One row per period of `in_force`, slot, position and arm that was planned or served.
CREATE VIEW plan_cells AS
WITH ranked AS (  -- positions can be compared only where both the plan and the counts have them
    SELECT CASE
        WHEN EXISTS (SELECT 1 FROM slate_rows) THEN EXISTS (SELECT 1 FROM cells WHERE position > 1)
        ELSE FALSE
    END AS by_position
),
sides AS (
    SELECT
        period, slot, position, arm, fraction,
        CASE WHEN share > 1e-9 THEN share ELSE 0 END AS share,
        0 AS views, 0 AS clicks, 0 AS excess, 0 AS spread
    FROM in_force
    JOIN allocation_rows USING (run_id)
    UNION ALL
    -- Measured from the period's mean, rewards keep their precision when cells are merged.
    SELECT
        period, slot, position, arm, 0, NULL, cells.views, cells.clicks,
        cells.clicks - cells.views * periods.clicks / greatest(periods.views, 1), spread
    FROM cells
    JOIN periods USING (period)
    WHERE period IN (SELECT period FROM in_force)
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
        ) AS spread
    FROM sides
    GROUP BY 1, 2, 3, 4
)
SELECT
    period, slot, position, arm, views, clicks, spread, least_share, most_share,
    planned / nullif(sum(planned) OVER place, 0) AS planned_share,
    live / nullif(sum(live) OVER place, 0) AS even_share,
    sum(views) OVER place AS all_views,
    sum(CASE WHEN live > 0 THEN views ELSE 0 END) OVER place AS live_views,
    sum(CASE WHEN live > 0 THEN clicks ELSE 0 END) OVER place AS live_clicks
FROM arms
WINDOW place AS (PARTITION BY period, slot, position);

CREATE VIEW served_vs_planned AS
SELECT
    periods.period_start, slot, position, arm, CAST(plan_cells.views AS BIGINT) AS views,
    plan_cells.views / all_views AS served_share, planned_share
FROM plan_cells
JOIN periods USING (period)
WHERE all_views > 0 AND planned_share IS NOT NULL;

CREATE VIEW serving AS
WITH tested AS (
    SELECT
        period, slot, sum(views) AS views,
        sum(
            greatest(views - all_views * most_share, all_views * least_share - views, 0) - CASE
                WHEN all_views * planned_share < 1
                    THEN 2 * all_views * planned_share * power(1 - planned_share, all_views)
                ELSE sqrt(2 / pi() * all_views * planned_share * (1 - planned_share))
            END
        ) / 2 AS misplaced,
        sum(CASE
            WHEN even_share > 0 THEN views * ln(0.99 * planned_share / even_share + 0.01) ELSE 0
        END) AS plan_over_even
    FROM plan_cells
    WHERE all_views > 0 AND planned_share IS NOT NULL
    GROUP BY period, slot
)
SELECT
    period_start, slot, CAST(views AS BIGINT) AS views, misplaced, plan_over_even,
    (misplaced > 0.1 * views + 3 * sqrt(views) OR plan_over_even < -0.02 * views - 20) AS off_plan
FROM tested
JOIN (SELECT period, period_start FROM periods) AS starts USING (period);

-- One row per slot and day whose history was pruned, with the sums of sql/analysis/daily_sums.sql.
-- A day pruned in two steps has two rows.
CREATE TABLE daily_sums (
    day BIGINT NOT NULL,
    slot {{ id_type() }} NOT NULL,
    seen_until TIMESTAMPTZ NOT NULL,
    first_start TIMESTAMPTZ,
    last_end TIMESTAMPTZ,
    periods DOUBLE PRECISION NOT NULL,
    off_plan_views DOUBLE PRECISION NOT NULL,
    simulated_views DOUBLE PRECISION NOT NULL,
    views DOUBLE PRECISION NOT NULL,
    misplaced DOUBLE PRECISION NOT NULL,
    plan_over_even DOUBLE PRECISION NOT NULL,
    live_views DOUBLE PRECISION NOT NULL,
    reward DOUBLE PRECISION NOT NULL,
    gain DOUBLE PRECISION NOT NULL,
    squares DOUBLE PRECISION NOT NULL,
    squares_w DOUBLE PRECISION NOT NULL,
    squares_ww DOUBLE PRECISION NOT NULL,
    weight DOUBLE PRECISION NOT NULL,
    unreached_views DOUBLE PRECISION NOT NULL,
    losses DOUBLE PRECISION NOT NULL,
    believed_reward DOUBLE PRECISION NOT NULL,
    believed_gain DOUBLE PRECISION NOT NULL
);
