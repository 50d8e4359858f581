{% import "analysis/measures.sql" as of %}
-- by_holdout has one row per period, slot and measure: the other views against the holdout's, as
-- they were served. A slot that is due ten held-out views in a period is compared with itself.
-- Thinner ones are compared together, each measured from what the model expected of it.
held_periods AS (
    SELECT period, holdout_views / CAST(views AS DOUBLE PRECISION) AS held_part, earlier_mean
    FROM timeline
    WHERE holdout_views > 0 AND period >= {{ first }} AND period < {{ stop }}
),

earnings AS (
    SELECT
        period, slot, arm, position, holdout, measure, views,
        {{ of.price() }} * {{ of.earned() }} AS earned,
        {{ of.price() }} * {{ of.price() }} * {{ of.noise(kind) }} AS noise
    FROM (
        SELECT
            period, slot, arm, position, holdout, CAST(views AS DOUBLE PRECISION) AS views, clicks,
            spread, coalesce(outcomes, 0) AS outcomes, coalesce(early_clicks, 0) AS early_clicks
        FROM {{ schema }}.cells
        WHERE period >= {{ first }} AND period < {{ stop }}
            AND period IN (SELECT period FROM held_periods)
    ) AS counts
    JOIN measures USING (period)
    {% if has_list %}
    LEFT JOIN beliefs USING (period, slot, arm)
    {% else %}
    CROSS JOIN (SELECT 1 AS bid) AS unpriced
    {% endif %}
),

expectations AS (
    SELECT period, slot, measure, avg({{ of.price() }} * mean) AS expected
    FROM beliefs
    JOIN measures USING (period)
    WHERE live AND measure <> 'clicks'
    GROUP BY period, slot, measure
),

errors AS (
    SELECT
        earnings.*,
        earned - views * coalesce(expected, CASE measure WHEN 'reward' THEN earlier_mean ELSE 0 END) AS error,
        CASE WHEN held_part * sum(views) OVER (PARTITION BY period, slot, measure) >= 10 THEN slot END
            AS stratum
    FROM earnings
    JOIN held_periods USING (period)
    LEFT JOIN expectations USING (period, slot, measure)
),

excesses AS (
    SELECT
        errors.*,
        error - views * sum(error) OVER together / greatest(sum(views) OVER together, 1) AS excess,
        sum(CASE WHEN holdout THEN views ELSE 0 END) OVER together AS all_held,
        sum(CASE WHEN holdout THEN 0 ELSE views END) OVER together AS all_others
    FROM errors
    WINDOW together AS (PARTITION BY period, measure, stratum)
),

both_groups AS (  -- one row per arm and position
    SELECT
        period, slot, measure, max(all_others / all_held) AS w,
        sum(views) AS views, sum(excess) AS excess, sum(square) AS squares,
        sum(CASE WHEN holdout THEN views ELSE 0 END) AS held_views,
        sum(CASE WHEN holdout THEN excess ELSE 0 END) AS held_excess,
        sum(CASE WHEN holdout THEN square ELSE 0 END) AS held_squares,
        sum(CASE WHEN holdout THEN earned ELSE 0 END) AS held_reward,
        sum(CASE WHEN holdout THEN 0 ELSE earned END) AS reward,
        max(1 + 1 / (all_held + all_others - 1)) AS shrinkage,
        sum(CASE WHEN earned < 0 THEN 1 ELSE 0 END) AS losses
    FROM (SELECT *, noise + excess * excess / greatest(views, 1) AS square FROM excesses) AS squared
    WHERE all_held > 0 AND all_others > 0
    GROUP BY period, slot, measure, arm, position
),

-- The gap is what the holdout earned beyond the others on the same arms (Mantel and Haenszel). It is
-- chance alone if the groups are alike and views are independent.
gaps AS (
    SELECT
        *, held_views * (views - held_views) / greatest(views, 1) AS gap_views,
        CASE WHEN views > 0 THEN held_excess - held_views * excess / views ELSE 0 END AS gap
    FROM both_groups
),

by_holdout AS (
    SELECT
        period, slot, measure, TRUE AS served,
        sum(views - held_views) AS views, sum(views - held_views) AS live_views, sum(reward) AS reward,
        sum(excess - held_excess - w * held_excess) AS gain,
        sum(shrinkage * (squares - held_squares)) AS squares,
        sum(shrinkage * held_squares * w * w) AS squares_ww,
        sum((views - held_views) * (1 + w)) AS weight, sum(losses) AS losses,
        sum(held_views) AS holdout_views, sum(held_reward) AS holdout_reward,
        sum(gap) AS gap, sum(gap) * sum(gap) AS gap_squares, sum(gap_views) AS gap_views,
        sum(gap_views * (squares - excess * excess / greatest(views, 1)) / greatest(views - 1, 1)) AS gap_noise
    FROM gaps
    GROUP BY period, slot, measure
)
