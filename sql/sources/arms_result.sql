-- One row per slot and arm. A time such as 9999-12-31 or infinity means "never", and is clamped.
SELECT {% if repeats %}DISTINCT{% endif %}

    slot,
    arm,
    active,
    {% for name in ("starts_at" | identifier, "ends_at" | identifier) %}
    CASE WHEN {{ name }} IS NOT NULL
        THEN make_timestamptz(CAST(least(greatest({{ name }}, 0), 253370592000) * 1e6 AS BIGINT))
    END AS {{ name }},
    {% endfor %}
    bid,
    min_share,
    max_share
FROM listed_arms
