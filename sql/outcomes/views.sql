-- The views among some events: as `views_found` has them, or else as `recent_views` does.
{% import "rollup/macros.sql" as rollup with context %}
{% import "outcomes/macros.sql" as outcomes with context %}
{% set id = "CAST(impression AS VARCHAR)" | safe %}
SELECT
    {% if recent %}
    CAST(floor(seconds / 86400) AS INTEGER) AS day,
    {{ engine.digest(id) }} AS digest,
    {% else %}
    {{ id }} AS impression,
    {% endif %}
    seconds,
    {{ rollup.key_text("slot", shape.slot_parts) }} AS slot,
    {{ rollup.key_text("arm", shape.arm_parts) }} AS arm,
    {% if "position" in shape.extras %}coalesce("position", 0){% else %}1{% endif %} AS "position",
    {% if "repeat" in shape.extras %}coalesce("repeat", 0){% else %}0{% endif %} AS "repeat",
    {{ rollup.is_held_out(shape) }} AS holdout
FROM (
{{ events }}
) AS events
WHERE problem IS NULL AND views > 0 AND {{ outcomes.in_spans(rollup.tick(shape), ticks) }}
