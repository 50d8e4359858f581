{% import "rollup/macros.sql" as rollup with context %}
{% import "outcomes/macros.sql" as outcomes with context %}
DELETE FROM {{ schema }}.recent_views
WHERE day IN ({{ days }}) AND {{ outcomes.in_spans(rollup.tick(shape), ticks) }}
