-- One row: the rows that have left the source, where this reading has looked, and those that have just left.
{% import "outcomes/macros.sql" as outcomes with context %}
SELECT
    count(*) AS row_count,
    CAST(sum(copies) FILTER (WHERE left_source.digest IS NOT NULL) AS BIGINT) AS just_left,
    min(period) FILTER (WHERE left_source.digest IS NOT NULL) AS first
FROM {{ schema }}.outcome_rows
LEFT JOIN left_source USING (digest)
WHERE section = {{ section }} AND gone AND ({{ outcomes.looked_for(scope) }} OR {{ outcomes.in_spans("period", new_spans) }})
