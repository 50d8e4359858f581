-- Fills periods that `table` has no rows for.
{% import "rollup/macros.sql" as rollup with context %}
INSERT INTO {{ table }} ({{ rollup.cell_columns(shape) }})
{% if roles == ["direct"] %}
SELECT period, slot, arm, position, repeat, holdout, views, {{ rollup.cell_clicks(shape, "clicks") }}, spread{{ rollup.sums(shape) }}
FROM (
{% include "rollup/picked.sql" %}

) AS picked
{% else %}
SELECT
    period, slot, arm, position, repeat, holdout, sum(views), {{ rollup.cell_clicks(shape, "sum(clicks)") }},
    {% if shape.takes_rewards %}sum({{ rollup.about_centre() }}){% else %}0{% endif %}{{ rollup.sums(shape, "sum(@)") }}
FROM (
    SELECT
        *
        {% if shape.takes_rewards %}
        , sum(clicks) OVER cell / nullif(sum(views) OVER cell, 0) AS centre
        {% endif %}
    FROM (
{% include "rollup/picked.sql" %}

    ) AS picked
    {% if periods is defined %}
    WHERE period IN ({{ periods }})
    {% endif %}
    WINDOW cell AS (PARTITION BY period, slot, arm, position, repeat, holdout)
) AS pieces
GROUP BY period, slot, arm, position, repeat, holdout
{% endif %}
