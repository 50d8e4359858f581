{% import "analysis/serving_test.sql" as test %}
-- One row per slot and day, over the periods from `first` to before `stop`: the sums that lift needs.
--
-- A view's weight is its arm's share under an even split over its share as served, so weighted
-- rewards estimate what an even split would have earned, however the shares were chosen.
WITH timeline AS (
    SELECT
        period, period_start, period_end,
        coalesce(
            sum(clicks) OVER earlier / nullif(sum(views) OVER earlier, 0),
            clicks / greatest(views, 1)
        ) AS earlier_mean
    FROM {{ schema }}.periods
    WINDOW earlier AS (ORDER BY period ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
),
arms AS (
    SELECT
        plan_cells.*,
        -- Where an arm is sure to be seen, its counted share is exact, whatever the server did.
        views >= 30 OR (views > 0 AND live_views * planned_share > 9.9) AS counted,
        -- Measured from a typical reward, an arm that was not seen counts as typical, not as 0.
        CASE WHEN live_views >= 10 THEN live_clicks / live_views ELSE earlier_mean END AS centre,
        {% if family == "gamma_poisson" %}
        clicks * (1 - 1 / greatest(views, 1))
        {% elif family == "beta_binomial" %}
        clicks * greatest(1 - clicks / greatest(views, 1), 0)
        {% else %}
        spread
        {% endif %} AS noise
    FROM {{ schema }}.plan_cells
    JOIN timeline USING (period)
    WHERE plan_cells.period >= {{ first }} AND plan_cells.period < {{ stop }}
        AND all_views > 0 AND planned_share IS NOT NULL
),
weighted AS (
    SELECT
        arms.*,
        CASE
            WHEN counted THEN even_share * live_views / views
            WHEN planned_share > 0 THEN even_share / planned_share
            ELSE 0
        END AS w,
        -- A centre that includes the view itself shrinks its excess by this much.
        CASE WHEN live_views >= 10 AND NOT counted THEN 1 - 1 / live_views ELSE 1 END AS shrinkage,
        clicks - views * centre AS excess,
        CASE
            WHEN even_share = 0 THEN 0
            WHEN counted AND views > 1 THEN noise * views / (views - 1)
            ELSE noise + (clicks - views * centre) * (clicks - views * centre) / greatest(views, 1)
        END AS square
    FROM arms
),
slots AS (
    SELECT
        period, slot, sum(views) AS views,
        {{ test.misplaced() }} AS misplaced, {{ test.plan_over_even() }} AS plan_over_even,
        sum(CASE WHEN even_share > 0 THEN views ELSE 0 END) AS live_views,
        sum(CASE WHEN even_share > 0 THEN clicks ELSE 0 END) AS reward,
        sum(CASE WHEN even_share > 0 THEN excess * (1 - w / shrinkage) ELSE 0 END) AS gain,
        sum(square) AS squares, sum(square * w) AS squares_w, sum(square * w * w) AS squares_ww,
        sum(live_views * even_share * w) AS weight,
        sum(CASE WHEN w = 0 THEN live_views * even_share ELSE 0 END) AS unreached_views,
        sum(CASE WHEN clicks < 0 THEN 1 ELSE 0 END) AS losses
    FROM weighted
    GROUP BY period, slot
),
-- What the model expected of a view, as planned and evenly split. The lift makes no use of it.
beliefs AS (
    SELECT
        period, slot,
        sum(CASE WHEN share > 1e-9 THEN fraction * share * mean END)
            / sum(CASE WHEN share > 1e-9 THEN fraction * share END) AS planned_mean,
        sum(fraction * mean) / sum(fraction) AS even_mean
    FROM {{ schema }}.in_force
    JOIN {{ schema }}.allocation_rows USING (run_id)
    JOIN {{ schema }}.posterior_rows USING (run_id, slot, arm)
    WHERE period >= {{ first }} AND period < {{ stop }}
    GROUP BY period, slot
),
alone AS (
    SELECT
        slots.*, {{ test.off_plan() }} AS off_plan,
        coalesce(live_views * planned_mean, 0) AS believed_reward,
        coalesce(live_views * (planned_mean - even_mean), 0) AS believed_gain
    FROM slots
    LEFT JOIN beliefs USING (period, slot)
),
judged AS (  -- slots too small to fail alone can fail together
    SELECT
        alone.*,
        NOT off_plan AND NOT {{ test.off_plan("sum({}) OVER (PARTITION BY period, off_plan)") }}
            AS served
    FROM alone
)
SELECT
    CAST(floor(period / {{ periods_a_day | float }}) AS BIGINT) AS day, slot,
    max(period_end) AS seen_until,
    min(period_start) FILTER (WHERE served) AS first_start,
    max(period_end) FILTER (WHERE served) AS last_end,
    count(*) FILTER (WHERE served) AS periods,
    sum(CASE WHEN served THEN 0 ELSE views END) AS off_plan_views,
    sum(CASE WHEN served AND clock = 'as_of' THEN views ELSE 0 END) AS simulated_views
    {% for column in served_sums %}
    , sum(CASE WHEN served THEN {{ column | identifier }} ELSE 0 END) AS {{ column | identifier }}
    {% endfor %}
FROM judged
JOIN (SELECT DISTINCT period, period_start, period_end, clock FROM {{ schema }}.in_force) AS clocks
    USING (period)
GROUP BY 1, 2
