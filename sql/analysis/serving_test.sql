{# The test of whether views followed the plan. Its two statistics add up over `plan_cells`. #}

{# The views that would have to move to fit the plan, less those that chance is expected to move. #}
{% macro misplaced() %}
sum(
    greatest(views - all_views * most_share, all_views * least_share - views, 0) - CASE
        WHEN all_views * planned_share < 1
            THEN 2 * all_views * planned_share * power(1 - planned_share, all_views)
        ELSE sqrt(2 / pi() * all_views * planned_share * (1 - planned_share))
    END
) / 2
{% endmacro %}

{# The log of how much likelier the views are under the plan than under an even split. #}
{% macro plan_over_even() %}
sum(CASE WHEN even_share > 0 THEN views * ln(0.99 * planned_share / even_share + 0.01) ELSE 0 END)
{% endmacro %}

{#
A server that follows the plan fails less than once in ten million: one view moves `misplaced` by
at most 1, so chance adds 3 * sqrt(views) once in e^18 (McDiarmid), and a likelihood ratio falls to
e^-20 once in e^20. The terms in `views` alone leave room for caches and eligibility filters.
`pooled` spells a sum over several rows, with {} for the column.
#}
{% macro off_plan(pooled="{}") %}
{% set views = pooled.format("views") | safe %}
(
    {{ pooled.format("misplaced") | safe }} > 0.1 * {{ views }} + 3 * sqrt({{ views }})
    OR {{ pooled.format("plan_over_even") | safe }} < -0.02 * {{ views }} - 20
)
{% endmacro %}
