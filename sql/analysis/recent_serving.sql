{% import "analysis/serving_test.sql" as test %}
-- One row per slot: whether its views in the periods from `first` on strayed from the plan.
WITH slots AS (
    SELECT
        slot, sum(views) AS views,
        {{ test.misplaced() }} AS misplaced, {{ test.plan_over_even() }} AS plan_over_even
    FROM {{ schema }}.plan_cells
    WHERE period >= {{ first }} AND all_views > 0 AND planned_share IS NOT NULL
    GROUP BY slot
)
SELECT
    slot, views, {{ test.off_plan() }} AS off_plan,
    {{ test.off_plan("sum({}) OVER ()") }} AS off_plan_together
FROM slots
ORDER BY views DESC, slot
