{% import "analysis/measures.sql" as of %}
{% set added = ("views", "earned", "error", "square") | map("safe") | list %}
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
        earnings.*, held_part,
        earned - views * coalesce(expected, CASE measure WHEN 'reward' THEN earlier_mean ELSE 0 END) AS error
    FROM earnings
    JOIN held_periods USING (period)
    LEFT JOIN expectations USING (period, slot, measure)
),

held_arms AS (  -- one row per arm and position, with both groups' sums and the holdout's
    SELECT
        period, slot, measure, held_part, sum(CASE WHEN earned < 0 THEN 1 ELSE 0 END) AS losses
        {% for name in added %}
        , sum({{ name }}) AS {{ name }}, sum(CASE WHEN holdout THEN {{ name }} ELSE 0 END) AS held_{{ name }}
        {% endfor %}
    FROM (SELECT *, noise + error * error / greatest(views, 1) AS square FROM errors) AS squared
    GROUP BY period, slot, measure, held_part, arm, position
),

-- The gap is what the holdout earned beyond the others on the same arms (Mantel and Haenszel). It is
-- chance alone if the groups are alike and views are independent.
held_slots AS (
    SELECT
        period, slot, measure, CASE WHEN held_part * sum(views) >= 10 THEN slot END AS stratum,
        {% for name in added %}
        sum({{ name }} - held_{{ name }}) AS {{ name }}, sum(held_{{ name }}) AS held_{{ name }},
        {% endfor %}
        sum(losses) AS losses, sum(gap_views) AS gap_views,
        sum(CASE WHEN views > 0 THEN held_error - held_views * error / views ELSE 0 END) AS gap,
        sum(gap_views * (square - error * error / greatest(views, 1)) / greatest(views - 1, 1)) AS gap_noise
    FROM (SELECT *, held_views * (views - held_views) / greatest(views, 1) AS gap_views FROM held_arms) AS both_groups
    GROUP BY period, slot, measure, held_part
),

strata AS (
    SELECT
        held_slots.*,
        sum(views) OVER together / nullif(sum(held_views) OVER together, 0) AS w,
        sum(error + held_error) OVER together / greatest(sum(views + held_views) OVER together, 1) AS centre,
        1 + 1 / greatest(sum(views + held_views) OVER together - 1, 1) AS shrinkage
    FROM held_slots
    WINDOW together AS (PARTITION BY period, measure, stratum)
),

by_holdout AS (
    SELECT
        period, slot, measure, TRUE AS served, views, views AS live_views, earned AS reward,
        error - views * centre - w * (held_error - held_views * centre) AS gain,
        shrinkage * greatest(square - 2 * centre * error + views * centre * centre, 0) AS squares,
        shrinkage * greatest(held_square - 2 * centre * held_error + held_views * centre * centre, 0)
            * w * w AS squares_ww,
        views * (1 + w) AS weight, losses, held_views AS holdout_views, held_earned AS holdout_reward,
        gap, gap * gap AS gap_squares, gap_views, greatest(gap_noise, 0) AS gap_noise
    FROM strata
    WHERE w > 0
)
