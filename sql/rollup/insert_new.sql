-- Fills periods that had no counts.
{% import "rollup/macros.sql" as rollup with context %}
INSERT INTO {{ schema }}.cells (period, slot, arm, position, repeat, views, clicks, spread)
{% if route == "direct" %}
{% include "rollup/picked.sql" %}
{% else %}
SELECT
    period, slot, arm, position, repeat, sum(views), sum(clicks),
    {% if shape.takes_rewards %}{{ rollup.pooled_spread(true) }}{% else %}0{% endif %}

FROM (
    SELECT
        *
        {% if shape.takes_rewards %}
        , sum(clicks) OVER cell / nullif(sum(views) OVER cell, 0) AS centre
        {% endif %}
    FROM (
{% include "rollup/picked.sql" %}

    ) AS picked
    WINDOW cell AS (PARTITION BY period, slot, arm, position, repeat)
) AS pieces
GROUP BY period, slot, arm, position, repeat
{% endif %}
