-- The ticks whose periods are needed.
{% import "rollup/macros.sql" as rollup with context %}
SELECT DISTINCT {{ rollup.tick(shape) }} AS tick
FROM (
    {% for column in columns %}
    SELECT {{ column | identifier }} AS seconds FROM {{ table }}{% if not loop.last %} UNION ALL{% endif %}

    {% endfor %}
) AS times
WHERE seconds >= {{ earliest }} AND seconds < {{ latest }}
