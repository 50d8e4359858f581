-- The roll-up. One row per file, tick, slot, arm, position, repeat, group and reason for rejection.
{% import "rollup/macros.sql" as rollup with context %}
WITH events AS (
{{ events }}
),

grouped AS (
    SELECT
        file_number,
        {{ rollup.tick(shape) }} AS tick,
        problem,
        {{ rollup.key_columns(shape) }},
        {% if "position" in shape.extras %}coalesce("position", 0){% else %}1{% endif %} AS place,
        {% if "repeat" in shape.extras %}coalesce("repeat", 0){% else %}0{% endif %} AS repeats,
        {{ rollup.is_held_out(shape) }} AS is_held_out,
        count(*) AS row_count,
        {% if shape.maps_views %}sum(views){% else %}count(*){% endif %} AS views,
        sum(clicks) AS clicks{{ rollup.sums(shape, "sum(@) AS @") }},
        {% if "reward_squares" in shape.extras %}
        sum(reward_squares) AS squares,
        {% elif shape.takes_rewards %}
        var_pop(clicks) * count(*) AS row_spread,
        max(views) AS widest_row,
        {% endif %}
        sum(CAST({{ rollup.row_hash(shape) }} AS INTEGER)) AS row_hashes,
        min(seconds) AS first_event,
        max(seconds) AS last_event
    FROM events
    {% if ticks is defined %}
    WHERE {% for first, last in ticks %}{{ rollup.tick(shape) }} BETWEEN {{ first }} AND {{ last }}{% if not loop.last %} OR {% endif %}{% endfor %}

    {% endif %}
    GROUP BY 1, 2, 3, {{ rollup.key_columns(shape) }}
        {%- if "position" in shape.extras %}, coalesce("position", 0){% endif %}
        {%- if "repeat" in shape.extras %}, coalesce("repeat", 0){% endif %}
        {%- if "holdout" in shape.extras %}, {{ rollup.is_held_out(shape) }}{% endif %}

),

named AS (
    SELECT
        grouped.*,
        {{ rollup.key_text("slot", shape.slot_parts) }} AS slot,
        {{ rollup.key_text("arm", shape.arm_parts) }} AS arm
    FROM grouped
)

SELECT
    CAST(file_number + {{ first_file_number }} AS INTEGER) AS file_number,
    tick,
    {{ rollup.with_long_ids("problem" | safe) }} AS problem,
    slot,
    arm,
    place AS "position",
    repeats AS "repeat",
    is_held_out AS holdout,
    row_count,
    CAST(views AS BIGINT) AS views,
    clicks,
    {% if "reward_squares" in shape.extras %}
    squares - clicks * clicks / greatest(views, 1) AS spread,
    {% elif shape.takes_rewards %}
    -- Rows with a reward and no view, or the reverse, make row_count differ from views.
    CASE WHEN widest_row <= 1 THEN greatest(
        row_spread + clicks * clicks * ({{ 1.0 }} / row_count - {{ 1.0 }} / greatest(views, 1)), 0
    ) END AS spread,
    {% else %}
    {{ 0.0 }} AS spread,
    {% endif %}
    CAST(row_hashes % {{ modulus }} AS BIGINT) * {{ rollup.key_hash() }} % {{ modulus }} AS checksum,
    first_event,
    last_event{{ rollup.sums(shape) }}
FROM named
