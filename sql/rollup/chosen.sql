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
-- with the same time, slot and arm: an identical one, or else the nearest in size.
, named AS (
    SELECT
        *,
        hash(seconds, {{ rollup.key_text("slot", shape.slot_parts) }}, {{ rollup.key_text("arm", shape.arm_parts) }}) AS moment,
        hash(views, clicks{% for name in shape.extras %}, {{ name | identifier }}{% endfor %}) AS content
    FROM chosen
),

newer AS (
    SELECT older AS file_number, moment, content, count(*) AS copies, count(*) FILTER (corrects) AS versions,
        min(views) AS newer_views
    FROM named
    JOIN ({{ rollup.values(heirs) }}) AS heirs (older, file_number, its_tick, corrects)
        USING (file_number, its_tick)
    GROUP BY ALL
),

marked AS (
    SELECT
        named.*,
        row_number() OVER (PARTITION BY file_number, moment, content) <= coalesce(copies, 0) AS is_copied
    FROM named
    LEFT JOIN newer USING (file_number, moment, content)
),

-- The newer rows that may correct one, and are no copies.
corrections AS (
    SELECT file_number, moment, sum(versions) AS corrected, avg(newer_views) AS newer_views
    FROM newer
    ANTI JOIN named USING (file_number, moment, content)
    GROUP BY ALL
)

SELECT marked.*
FROM marked
LEFT JOIN corrections USING (file_number, moment)
WHERE NOT is_copied
QUALIFY coalesce(corrected, 0)
    < row_number() OVER (PARTITION BY file_number, moment ORDER BY abs(views - newer_views), views, clicks)
{% endif %}
