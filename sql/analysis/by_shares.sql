{% import "analysis/measures.sql" as of %}
{% import "analysis/serving_test.sql" as test %}
-- by_shares has one row per period, slot and measure.
--
-- A view's weight is its arm's share under an even split over its share as served, so weighted
-- rewards estimate what an even split would have earned, however the shares were chosen.
arms AS (
    SELECT
        period, slot, position, measure, views, all_views, live_views,
        planned_share, even_share, least_share, most_share,
        {{ of.earned() }} AS earned, {{ of.price() }} AS price, {{ of.noise(kind) }} AS noise,
        CASE WHEN measure <> 'clicks' AND even_share > 0 THEN mean END AS mean,
        -- Where an arm is sure to be seen, its counted share is exact, whatever the server did.
        views >= 30 OR (views > 0 AND live_views * planned_share > 9.9) AS counted
    FROM {{ schema }}.plan_cells
    JOIN measures USING (period)
    LEFT JOIN beliefs USING (period, slot, arm)
    WHERE plan_cells.period >= {{ first }} AND plan_cells.period < {{ stop }}
        AND all_views > 0 AND planned_share IS NOT NULL
),

centred AS (
    SELECT
        arms.*,
        CASE
            WHEN live_views >= 10
                THEN sum(CASE WHEN even_share > 0 THEN earned ELSE 0 END) OVER place / live_views
            WHEN measure = 'clicks' THEN 0
            ELSE earlier_mean
        END AS centre,
        sum(planned_share * mean) OVER place AS planned_mean
    FROM arms
    JOIN (SELECT period, earlier_mean FROM timeline) AS means USING (period)
    WINDOW place AS (PARTITION BY period, slot, position, measure)
),

-- An arm is taken to earn the model's guess, and its weighted errors mend that. An arm with no
-- share has no errors to show, so it counts as typical.
guessed AS (
    SELECT
        centred.*,
        CASE WHEN counted OR planned_share = 0 THEN centre ELSE coalesce(
            {% if kind == "normal" %}
            centre + mean - planned_mean,
            {% else %}
            centre * mean / nullif(planned_mean, 0),
            {% endif %}
            centre
        ) END AS guess,
        CASE
            WHEN counted THEN even_share * live_views / views
            WHEN planned_share > 0 THEN even_share / planned_share
            ELSE 0
        END AS w,
        -- A centre that includes the view itself shrinks its error by this much.
        CASE WHEN live_views >= 10 AND NOT counted THEN 1 - 1 / live_views ELSE 1 END AS shrinkage
    FROM centred
),

weighted AS (
    SELECT
        guessed.*,
        price * (earned - views * guess) * (1 - w / shrinkage)
            + (price * guess - centre) * (views - live_views * even_share) AS gain,
        price * price * CASE
            WHEN even_share = 0 THEN 0
            WHEN counted AND views > 1 THEN noise * views / (views - 1)
            ELSE noise + (earned - views * guess) * (earned - views * guess) / greatest(views, 1)
        END AS square
    FROM guessed
),

slots AS (
    SELECT
        period, slot, measure, sum(views) AS views,
        {{ test.misplaced() }} AS misplaced, {{ test.plan_over_even() }} AS plan_over_even,
        sum(CASE WHEN even_share > 0 THEN views ELSE 0 END) AS live_views,
        sum(CASE WHEN even_share > 0 THEN price * earned ELSE 0 END) AS reward,
        sum(CASE WHEN even_share > 0 THEN gain ELSE 0 END) AS gain,
        sum(square) AS squares, sum(square * w) AS squares_w, sum(square * w * w) AS squares_ww,
        sum(live_views * even_share * w) AS weight,
        sum(CASE WHEN w = 0 THEN live_views * even_share ELSE 0 END) AS unreached_views,
        sum(CASE WHEN earned < 0 THEN 1 ELSE 0 END) AS losses,
        coalesce(sum(live_views * planned_share * price * mean), 0) AS believed_reward,
        coalesce(sum(live_views * (planned_share - even_share) * price * mean), 0) AS believed_gain
    FROM weighted
    GROUP BY period, slot, measure
),

by_shares AS (  -- slots too small to fail alone can fail together
    SELECT
        alone.*,
        NOT off_plan
            AND NOT {{ test.off_plan("sum({}) OVER (PARTITION BY period, measure, off_plan)") }} AS served,
        CASE WHEN clock = 'as_of' THEN views ELSE 0 END AS simulated_views
    FROM (SELECT slots.*, {{ test.off_plan() }} AS off_plan FROM slots) AS alone
    JOIN (SELECT DISTINCT period, clock FROM clocks) AS timing USING (period)
)
