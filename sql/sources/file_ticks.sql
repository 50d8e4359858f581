-- The ticks in which each file has rows.
{% import "rollup/macros.sql" as rollup with context %}
SELECT DISTINCT file_number, {{ rollup.tick(shape) }} AS tick
FROM (
{{ events }}
) AS events
WHERE seconds IS NOT NULL
