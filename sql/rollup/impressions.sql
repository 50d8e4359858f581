-- One event per impression: a view that follows no other view of its id within the window, with a
-- click if one lies within the window of it. A row's fate so depends only on the rows near it, and
-- a run that reads a few days agrees with a rebuild that reads them all.
{% import "rollup/macros.sql" as rollup with context %}
{% set id %}impression, {{ rollup.key_columns(shape) }}{% endset %}
{% macro earned(over) %}
{% if shape.takes_rewards %}
greatest(max(clicks) {{ over }}, 0) + least(min(clicks) {{ over }}, 0)
{%- else %}
least(max(clicks) {{ over }}, 1)
{%- endif %}
{% endmacro %}
{% set extras = shape.extras | reject("eq", "impression") | map("identifier") | list %}
WITH ids AS (
    SELECT
        {{ id }},
        {% for name in extras %}
        min(CASE WHEN views > 0 THEN {{ name }} END) AS {{ name }},
        {% endfor %}
        min(CASE WHEN views > 0 THEN seconds END) AS viewed_at,
        min(seconds) AS seen_at,
        max(seconds) - min(seconds) > {{ click_window }} AS is_spread_out,
        {{ earned("" | safe) }} AS earned
    FROM (
{{ events }}
    ) AS events
    WHERE problem IS NULL
    GROUP BY {{ id }}
),

-- Few ids have rows more than a window apart, and only those need sorting.
spread_out AS (
    SELECT
        {{ id }},
        {% for name in extras %}
        min(CASE WHEN views > 0 THEN {{ name }} END) OVER ahead AS {{ name }},
        {% endfor %}
        seconds,
        views,
        lag(seconds) OVER (PARTITION BY {{ id }}, views > 0 ORDER BY seconds) AS viewed_before,
        {{ earned("OVER around" | safe) }} AS earned
    FROM (
{{ events }}
    ) AS events
    JOIN (SELECT {{ id }} FROM ids WHERE is_spread_out) AS wanted USING ({{ id }})
    WHERE problem IS NULL
    WINDOW
        ahead AS (PARTITION BY {{ id }} ORDER BY seconds RANGE BETWEEN CURRENT ROW AND {{ click_window }} FOLLOWING),
        around AS (
            PARTITION BY {{ id }} ORDER BY seconds
            RANGE BETWEEN {{ click_window }} PRECEDING AND {{ click_window }} FOLLOWING
        )
)

SELECT
    0 AS file_number,
    coalesce(viewed_at, seen_at) AS seconds,
    {{ id }},
    {% for name in extras %}
    {{ name }},
    {% endfor %}
    CAST(1 AS BIGINT) AS views,
    earned AS clicks,
    CASE WHEN viewed_at IS NULL THEN 'waiting' END AS problem
FROM ids
WHERE NOT is_spread_out AND (viewed_at IS NOT NULL OR earned <> 0)
UNION ALL
SELECT 0, seconds, {{ id }}, {% for name in extras %}{{ name }}, {% endfor %}1, earned, NULL
FROM spread_out
WHERE views > 0 AND coalesce(seconds - viewed_before > {{ click_window }}, TRUE)
