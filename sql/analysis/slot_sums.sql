{% import "analysis/serving_test.sql" as test %}
{#
The plan was ignored if the views that passed period by period fail together, or if most views
failed and the rest may have passed only because the plan happened to be near what was served.
#}
{% macro ignored(pooled) %}
(
    {{ test.off_plan(pooled) }}
    OR {{ pooled.format("off_plan_views") | safe }} > {{ pooled.format("views") | safe }}
        AND ({{ pooled.format("plan_over_even") | safe }} < 20 OR most_periods < 3)
)
{% endmacro %}
-- One row per slot: its sums over the window, from kept days and from history.
WITH days AS (
    SELECT * FROM {{ schema }}.daily_sums
    WHERE TRUE
        {% if start %} AND coalesce(first_start, seen_until) >= {{ start }}{% endif %}
        {% if until %} AND seen_until <= {{ until }}{% endif %}

    UNION ALL
    SELECT * FROM ({{ daily_sums }}) AS recent
),
slots AS (
    SELECT
        slot, min(first_start) AS first_start, max(last_end) AS last_end,
        max(sum(periods)) OVER () AS most_periods
        {% for column in sums %}
        , sum({{ column | identifier }}) AS {{ column | identifier }}
        {% endfor %}
    FROM days
    GROUP BY slot
)
SELECT slots.*, views = 0 OR {{ ignored("{}") }} OR (
    {{ ignored("sum({}) OVER ()") }} AND plan_over_even < 20
) AS ignored
FROM slots
ORDER BY slot
