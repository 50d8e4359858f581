-- Keeps the views that were found, in place of those of the periods that were read afresh.
{% import "rollup/macros.sql" as rollup with context %}
{% include "storage/hash_joins.sql" %}
DELETE FROM {{ schema }}.named_views WHERE period IN ({{ replaced }});

INSERT INTO {{ schema }}.named_views (impression, seconds, period, slot, arm, position, repeat, holdout)
SELECT DISTINCT impression, seconds, period, slot, arm, position, repeat, holdout
FROM views_found AS found
JOIN tick_periods ON tick = {{ rollup.tick(shape) }}
WHERE NOT EXISTS (
    SELECT 1 FROM {{ schema }}.named_views AS named
    WHERE named.period BETWEEN {{ first }} AND {{ last }}
        AND named.impression = found.impression AND named.seconds = found.seconds
        AND named.slot = found.slot AND named.arm = found.arm
)
