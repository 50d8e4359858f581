-- One row per cell of the recounted periods, as it is and as it would be:
--
--     new = old + now - known
--
-- `now` is what the source holds, and `known` the part of that which `old` has counted already.
-- In the periods that are `replaced`, that is all of `old`.
{% import "rollup/macros.sql" as rollup with context %}
{% set roles = ["now", "known"] %}
{% set cell = "period, slot, arm, position, repeat, holdout" | safe %}
{% include "storage/hash_joins.sql" %}
CREATE TEMPORARY TABLE recounted AS
WITH pieces AS (
{% include "rollup/picked.sql" %}

    UNION ALL
    SELECT {{ cell }}, {{ rollup.counted(shape) }}, 'old'
    FROM {{ schema }}.cells
    WHERE period BETWEEN {{ periods | min }} AND {{ periods | max }} AND period IN ({{ periods }})
    {% if amended %}
    UNION ALL
    SELECT {{ cell }}, {{ rollup.counted(shape) }}, 'known'
    FROM {{ schema }}.remains
    WHERE period IN ({{ amended }})
    {% endif %}
),

{% if raised %}
-- Where the source has more of the known rows than were counted, it has the last word: unless the
-- period's views are the same in all, so that they have only moved between cells.
outgrown AS (
    SELECT {{ cell }}
    FROM (
        SELECT
            {{ cell }},
            sum(sign * views) AS views,
            sum(sign * clicks) AS clicks,
            sum(sum(sign * views)) OVER (PARTITION BY period) AS period_views
        FROM (
            SELECT *, CASE role WHEN 'known' THEN 1 ELSE -1 END AS sign
            FROM pieces
            WHERE role <> 'now' AND period IN ({{ raised }})
        ) AS compared
        GROUP BY {{ cell }}
    ) AS gains
    WHERE (views > 0 AND period_views <> 0{% if not shape.takes_rewards %} AND clicks >= 0{% endif %})
        OR (views = 0 AND clicks > 0)
),
{% endif %}

signed AS (
    SELECT
        pieces.*,
        CASE
            WHEN role = 'now' THEN 1
            WHEN period IN ({{ replaced }}){% if raised %} OR outgrown.period IS NOT NULL{% endif %} THEN 0
            WHEN role = 'old' THEN 1
            ELSE -1
        END AS sign
    FROM pieces
    {% if raised %}
    LEFT JOIN outgrown USING ({{ cell }})
    {% endif %}
)

SELECT
    {{ cell }},
    bool_or(role = 'old') AS in_old,
    CAST(sum(CASE WHEN role = 'old' THEN views ELSE 0 END) AS BIGINT) AS old_views,
    sum(CASE WHEN role = 'old' THEN clicks ELSE 0 END) AS old_clicks,
    sum(CASE WHEN role = 'old' THEN spread ELSE 0 END) AS old_spread,
    sum(sign) > 0 OR sum(sign * views) > 0 OR abs(sum(sign * clicks)) > 1e-9 AS in_new,
    CAST(greatest(sum(sign * views), 0) AS BIGINT) AS new_views,
    {% for name in shape.sums | map("safe") %}
    sum(sign * {{ name }}) AS new_{{ name }},
    {% endfor %}
    FALSE{% for name in shape.sums | map("safe") %}

        OR abs(sum((sign - CAST(role = 'old' AS INTEGER)) * {{ name }})) > 1e-12 * sum(abs({{ name }}))
    {%- endfor %} AS sums_differ,
    {% if shape.takes_rewards %}
    sum(sign * clicks) AS new_clicks,
    greatest(sum(sign * {{ rollup.about_centre() }}), 0) AS new_spread
    {% else %}
    greatest(sum(sign * clicks), 0) AS new_clicks,
    {{ 0.0 }} AS new_spread
    {% endif %}
FROM (
    SELECT
        *
        {% if shape.takes_rewards %}
        , coalesce(sum(sign * clicks) OVER cell / nullif(sum(sign * views) OVER cell, 0), 0) AS centre
        {% endif %}
    FROM signed
    WINDOW cell AS (PARTITION BY {{ cell }})
) AS centred
GROUP BY {{ cell }}
