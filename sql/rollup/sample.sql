-- A few rows of each file and tick, as JSON: see estimator/rollup/samples.py. Files are read by
-- DuckDB alone. Seconds are taken in order of rank, each with an equal share of the sample.
{% import "rollup/macros.sql" as rollup with context %}
WITH timed AS (
    SELECT *, {{ rollup.tick(shape) }} AS tick, CAST(floor(seconds * 1000 + 0.01) AS BIGINT) AS time,
        CAST(floor(time / 1000) AS BIGINT) AS second, second * 40503 & {{ ranks - 1 }} AS scattered
    FROM (
{{ events }}
    ) AS events
    WHERE problem IS NULL
        AND ({% for first, last in ticks %}tick BETWEEN {{ first }} AND {{ last }}{% if not loop.last %} OR {% endif %}{% endfor %})
),

distinct_rows AS (
    SELECT
        file_number, tick, second, time, views,
        scattered + CASE WHEN second % 900 = 0 THEN 0 ELSE {{ ranks }} END AS rank,
        CAST('0x' || md5(concat_ws(chr(31),
            {{ rollup.key_text("slot", shape.slot_parts) }}, {{ rollup.key_text("arm", shape.arm_parts) }}
            {%- if "impression" in shape.extras %}, impression{% endif %}
        ))[:8] AS BIGINT) AS ids,
        count(*) AS row_count,
        round(sum(clicks), 6) AS clicks
    FROM timed
    {% if thinned %}
    -- Large parts need only their lowest ranks.
    LEFT JOIN ({{ rollup.values(thinned) }}) AS thinned (file_number, tick, below) USING (file_number, tick)
    WHERE below IS NULL OR scattered < below OR second % 900 = 0
    {% endif %}
    GROUP BY ALL
),

placed AS (
    SELECT
        *,
        dense_rank() OVER (PARTITION BY file_number, tick ORDER BY rank) AS place,
        count(*) OVER (PARTITION BY file_number, second) AS in_second
    FROM distinct_rows
),

picked AS (
    SELECT *, {{ most }} // max(place) OVER (PARTITION BY file_number, tick) AS share
    FROM placed
    WHERE place <= {{ most }}
    QUALIFY row_number() OVER (PARTITION BY file_number, second ORDER BY ids, time, views) <= share
)

SELECT
    file_number,
    tick,
    string_agg(
        '[' || concat_ws(',', time, ids, views, row_count, clicks, CAST(in_second > share AS INTEGER)) || ']',
        ',' ORDER BY rank, second, ids, time, views
    ) AS entries
FROM picked
GROUP BY ALL
