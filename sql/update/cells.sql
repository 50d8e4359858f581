-- The cells that some periods' steps need, or the sample to learn from: that of the slots with the
-- most views, or of one slot. A sample is sorted, so that every engine gives the same.
{% if most %}
WITH chosen AS MATERIALIZED (  -- or PostgreSQL may work it out again for every row
    SELECT slot
    FROM {{ schema }}.cells
    WHERE period BETWEEN {{ first }} AND {{ last }}
        {% if slot is not none %}AND slot = {{ slot }}{% endif %}

    GROUP BY slot
    ORDER BY sum(views) DESC, slot
    LIMIT {{ most }}
)

{% endif %}
SELECT
    period, slot, arm, position, repeat, views,
    {% if by_arrival %}-1 AS age,{% endif %}

    {% for name in measures %}coalesce({{ name | identifier }}, 0) AS {{ name | identifier }}, {% endfor %}clicks, spread
FROM {{ schema }}.cells
WHERE period BETWEEN {{ first }} AND {{ last }}
    {% if most %}AND slot IN (SELECT slot FROM chosen){% endif %}
    {% if viewed %}AND period IN ({{ viewed }}){% endif %}

{% if by_arrival %}
UNION ALL
-- Outcomes count when they come, or up to a quarter of their age later.
SELECT
    period, slot, arm, 1, 0, 0, age,
    {% for name in measures %}{% if name == "early_clicks" %}0{% else %}coalesce({{ name | identifier }}, 0){% endif %}, {% endfor %}coalesce(clicks, 0), 0
FROM {{ schema }}.outcome_ages
WHERE period BETWEEN {{ oldest }} AND {{ last }} AND 4 * (period + age - {{ counted_from }}) + age >= 0
    {% if most %}AND slot IN (SELECT slot FROM chosen){% endif %}

{% endif %}
{% if most %}
ORDER BY 1, 2, 3, 4, 5{% if by_arrival %}, 7{% endif %}, 6, clicks

{% endif %}
