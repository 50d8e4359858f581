-- The events within some stretches of time, less those that a newer file repeats.
{% import "rollup/macros.sql" as rollup with context %}
WITH chosen AS (
    SELECT *
    FROM (
        SELECT events.*, {{ rollup.tick(shape) }} AS its_tick
        FROM (
{{ events }}
        ) AS events
    ) AS ticked
    WHERE problem IS NULL AND EXISTS (
        SELECT 1
        FROM ({{ rollup.values(stretches) }}) AS stretches (file_number, tick, since, until)
        WHERE stretches.file_number = ticked.file_number AND stretches.tick = its_tick
            AND seconds BETWEEN since AND until
    )
)
{% if not heirs %}
SELECT * FROM chosen
{% else %}
-- Only files have heirs, so this runs on DuckDB. Each row of a newer file displaces one older row
-- with the same time, slot and arm: an identical one, if there is one.
, named AS (
    SELECT
        *,
        hash(seconds, {{ rollup.key_text("slot", shape.slot_parts) }}, {{ rollup.key_text("arm", shape.arm_parts) }}) AS moment,
        hash(views, clicks{% for name in shape.extras %}, {{ name | identifier }}{% endfor %}) AS content
    FROM chosen
),

newer AS (
    SELECT older AS file_number, moment, content, count(*) AS copies
    FROM named
    JOIN ({{ rollup.values(heirs) }}) AS heirs (older, file_number, its_tick) USING (file_number, its_tick)
    GROUP BY ALL
),

marked AS (
    SELECT
        named.*,
        row_number() OVER (PARTITION BY file_number, moment, content) <= coalesce(copies, 0) AS is_copied
    FROM named
    LEFT JOIN newer USING (file_number, moment, content)
)

SELECT marked.*
FROM marked
LEFT JOIN (SELECT file_number, moment, sum(copies) AS displaced FROM newer GROUP BY ALL) USING (file_number, moment)
QUALIFY row_number() OVER (PARTITION BY file_number, moment ORDER BY is_copied DESC, clicks, views)
    > coalesce(displaced, 0)
{% endif %}
