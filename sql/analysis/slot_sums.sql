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
-- One row per slot, basis and measure: its sums over the window, from kept days and from history.
WITH days AS (
    SELECT {{ columns | map("identifier") | list }}
    FROM {{ schema }}.daily_sums
    WHERE TRUE
        {% if start %} AND coalesce(first_start, seen_until) >= {{ start }}{% endif %}
        {% if until %} AND seen_until <= {{ until }}{% endif %}

    UNION ALL
    SELECT * FROM ({{ daily_sums }}) AS recent
),
slots AS (
    SELECT
        slot, basis, measure, min(first_start) AS first_start, max(last_end) AS last_end,
        max(sum(periods)) OVER (PARTITION BY basis, measure) AS most_periods
        {% for column in recent_sums %}
        , sum(CASE WHEN day >= last_day - 1 THEN {{ column | identifier }} ELSE 0 END) AS {{ ("recent_" ~ column) | identifier }}
        {% endfor %}
        {% for column in sums %}
        , sum({{ column | identifier }}) AS {{ column | identifier }}
        {% endfor %}
    FROM (SELECT *, max(day) OVER (PARTITION BY basis, measure) AS last_day FROM days) AS dated
    GROUP BY slot, basis, measure
)
SELECT slots.*, views = 0 OR {{ ignored("{}") }} OR (
    {{ ignored("sum({}) OVER (PARTITION BY basis, measure)") }} AND plan_over_even < 20
) AS ignored
FROM slots
ORDER BY slot, basis, measure
