-- One event per impression: a view that follows no other view of its id within the window, with a
-- click if one lies within the window of it. A row's fate so depends only on the rows near it, and
-- a run that reads a few days agrees with a rebuild that reads them all.
{% import "rollup/macros.sql" as rollup with context %}
{% set id %}impression, {{ rollup.key_columns(shape) }}{% endset %}
{% set extras = shape.extras | reject("eq", "impression") | map("identifier") | list %}
{% set rewards = (["clicks"] + shape.sums if shape.takes_rewards else []) | reject("eq", "early_clicks") | map("safe") | list %}
{% set clicks = (["clicks"] + shape.sums) | reject("in", rewards) | map("safe") | list %}
WITH ids AS (
    SELECT
        {{ id }},
        {% for name in extras %}
        min(CASE WHEN views > 0 THEN {{ name }} END) AS {{ name }},
        {% endfor %}
        {% for name in clicks %}
        least(max({{ name }}), 1) AS {{ name }},
        {% endfor %}
        {% if rewards %}
        {% for name in rewards %}
        sum({{ name }}) AS {{ name }},
        {% endfor %}
        min(viewed_at) AS viewed_at,
        min(seen_at) AS seen_at,
        max(last_at) - min(seen_at) > {{ click_window }} AS is_spread_out
    FROM (  -- different amounts add up, and an amount that comes again was redelivered
        SELECT
            {{ id }},
            {% for name in extras %}
            min(CASE WHEN views > 0 THEN {{ name }} END) AS {{ name }},
            {% endfor %}
            max(views) AS views,
            clicks{{ rollup.sums(shape, "max(@) AS @") }},
            min(CASE WHEN views > 0 THEN seconds END) AS viewed_at,
            min(seconds) AS seen_at,
            max(seconds) AS last_at
        FROM (
{{ events }}
        ) AS events
        WHERE problem IS NULL
        GROUP BY {{ id }}, clicks
    ) AS amounts
        {% else %}
        min(CASE WHEN views > 0 THEN seconds END) AS viewed_at,
        min(seconds) AS seen_at,
        max(seconds) - min(seconds) > {{ click_window }} AS is_spread_out
    FROM (
{{ events }}
    ) AS events
    WHERE problem IS NULL
        {% endif %}
    GROUP BY {{ id }}
),

-- Few ids have rows more than a window apart, and only those need sorting.
spread_out AS (
    SELECT
        {{ id }},
        {% for name in extras %}
        min(CASE WHEN views > 0 THEN {{ name }} END) OVER ahead AS {{ name }},
        {% endfor %}
        {% for name in clicks %}
        least(max({{ name }}) OVER around, 1) AS {{ name }},
        {% endfor %}
        {% for name in rewards %}
        sum(CASE WHEN since_the_same <= {{ click_window }} THEN 0 ELSE {{ name }} END) OVER around AS {{ name }},
        {% endfor %}
        seconds,
        views,
        lag(seconds) OVER (PARTITION BY {{ id }}, views > 0 ORDER BY seconds) AS viewed_before
    FROM (
        SELECT *{% if rewards %}, seconds - lag(seconds) OVER (PARTITION BY {{ id }}, clicks ORDER BY seconds) AS since_the_same{% endif %}

        FROM (
            SELECT * FROM (
{{ events }}
            ) AS events
            WHERE problem IS NULL{% if dialect == "postgresql" %} AND EXISTS (SELECT 1 FROM ids WHERE is_spread_out){% endif %}

        ) AS usable
        {# PostgreSQL expects one row of the newest times. A full join is never a nested loop. #}
        {%+ if dialect == "postgresql" %}FULL {% endif %}JOIN (
            SELECT {{ id }}, TRUE AS is_wanted FROM ids WHERE is_spread_out
        ) AS wanted USING ({{ id }})
        WHERE coalesce(is_wanted, FALSE)
    ) AS theirs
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
    clicks{{ rollup.sums(shape) }},
    CASE WHEN viewed_at IS NULL THEN 'waiting' END AS problem
FROM ids
WHERE NOT is_spread_out AND (viewed_at IS NOT NULL OR clicks <> 0)
UNION ALL
SELECT 0, seconds, {{ id }}, {% for name in extras %}{{ name }}, {% endfor %}1, clicks{{ rollup.sums(shape) }}, NULL
FROM spread_out
WHERE views > 0 AND coalesce(seconds - viewed_before > {{ click_window }}, TRUE)
