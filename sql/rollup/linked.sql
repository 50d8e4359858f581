-- The usable rows that have just come; or with `ids`, the earlier rows of their impressions.
{% import "rollup/macros.sql" as rollup with context %}
CREATE TEMPORARY TABLE {{ table }} AS
SELECT *
FROM (
{{ events }}
) AS events
WHERE problem IS NULL
{% if ids is none %}
    AND (file_number, {{ rollup.tick(shape) }}) IN ({{ rollup.values(fresh) }})
{% else %}
    AND CAST(impression AS VARCHAR) IN ({{ ids }})
    AND ({% for first, last in ticks %}{{ rollup.tick(shape) }} BETWEEN {{ first }} AND {{ last }}{% if not loop.last %} OR {% endif %}{% endfor %})
    {% if fresh %}
    AND (file_number, {{ rollup.tick(shape) }}) NOT IN ({{ rollup.values(fresh) }})
    {% endif %}
{% endif %}
