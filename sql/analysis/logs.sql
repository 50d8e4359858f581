-- One row per tick, slot, arm, position, repeat and propensity.
{% import "rollup/macros.sql" as rollup with context %}
WITH events AS (
{{ events }}
),
keyed AS (
    SELECT
        {{ rollup.tick(shape) }} AS tick,
        {{ rollup.key_text("slot", shape.slot_parts) }} AS slot,
        {{ rollup.key_text("arm", shape.arm_parts) }} AS arm,
        {% if "position" in shape.extras %}coalesce("position", 0){% else %}1{% endif %} AS place,
        {% if "repeat" in shape.extras %}coalesce("repeat", 0){% else %}0{% endif %} AS repeats,
        {% if "reward_squares" in shape.extras %}reward_squares,{% endif %}
        propensity, views, clicks
    FROM events
    WHERE problem IS NULL
)
SELECT
    tick, slot, arm, place AS "position", repeats AS "repeat", propensity,
    CAST(sum(views) AS DOUBLE PRECISION) AS views, sum(clicks) AS clicks,
    {% if "reward_squares" in shape.extras %}
    greatest(sum(reward_squares) - sum(clicks) * sum(clicks) / greatest(sum(views), 1), 0) AS spread
    {% else %}
    greatest(var_pop(clicks) * count(*) + sum(clicks) * sum(clicks)
        * ({{ 1.0 }} / count(*) - {{ 1.0 }} / greatest(sum(views), 1)), 0) AS spread
    {% endif %}
FROM keyed
GROUP BY tick, slot, arm, place, repeats, propensity
