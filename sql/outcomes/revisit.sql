-- Adds the outcomes that are as they were, but may count differently now.
{% import "outcomes/macros.sql" as outcomes with context %}
{% include "storage/hash_joins.sql" %}
{% set theirs %}FROM {{ schema }}.outcome_rows AS stored WHERE section = {{ section }} AND problem IS NULL{% endset %}
-- Those that the horizon has passed, in either direction.
INSERT INTO outcome_changes
SELECT *, CASE WHEN period < {{ before }} THEN 'new' ELSE 'other' END
{{ theirs }} AND {{ outcomes.in_spans("period", passed) }} AND revision < {{ revision }};

{% if by_id %}
-- Those that a changed row repeats, or is repeated by.
INSERT INTO outcome_changes
SELECT *, 'other'
{{ theirs }}
    AND period BETWEEN (SELECT min(period) FROM outcome_changes) - {{ reach }} AND (SELECT max(period) FROM outcome_changes) + {{ reach }}
    AND revision < {{ revision }} AND id IN (SELECT id FROM outcome_changes WHERE section = {{ section }});
{% endif %}

-- Those that came soon after views which are new or changed.
INSERT INTO outcome_changes
SELECT *, 'views'
{{ theirs }} AND impression IS NOT NULL AND period < {{ before }} AND {{ outcomes.in_spans("period", after_views) }}
