{% from "sources/values.sql" import is_blank, is_missing, is_rounded, quoted %}
{% set fields = rows.fields %}
{% set amounts = (fields.budget, fields.daily_budget, fields.view_goal) %}
{% macro wrong(name, advice) %}{{ "has " ~ name ~ ' "' }} || {{ quoted(fields[name]) }} || {{ '". ' ~ advice }}{% endmacro %}
-- One row per row of the [arms] list. `problem` ends the sentence "Row N of the list ...".
{% include "sources/typed.sql" %}

SELECT
    source_file AS file_number,
    nullif(slot::VARCHAR, '') AS slot,
    arm::VARCHAR AS arm,
    coalesce(active <> 0, TRUE) AS active,
    -- A time such as 9999-12-31 or infinity means "never", and is clamped.
    {% for time in (fields.starts_at, fields.ends_at) %}
    make_timestamptz((1e6 * CASE
        WHEN {{ time.column }} IS NOT NULL THEN least(greatest({{ time.column }}, 0), 253370592000)
        WHEN {{ time.raw }}::VARCHAR = 'infinity' THEN 253370592000
        WHEN {{ time.raw }}::VARCHAR = '-infinity' THEN 0
    END)::BIGINT) AS {{ time.column }},
    {% endfor %}
    bid::DOUBLE AS bid,
    min_share::DOUBLE AS min_share,
    max_share::DOUBLE AS max_share,
    nullif(campaign::VARCHAR, '') AS campaign,
    {% for amount in amounts %}
    {{ amount.column }}::DOUBLE AS {{ amount.column }},
    {% endfor %}
    {% for name, feature in fields.items() if name.startswith("feature_") %}
    nullif({{ feature.column }}::VARCHAR, '') AS {{ feature.column }},
    {% endfor %}
    CASE
        WHEN fault LIKE 'too many%' THEN 'has more cells than the header. Quote values that hold a separator'
        WHEN {{ is_missing(fields.arm) }} THEN 'has no arm. Name one, or remove the row'
        WHEN {{ fields.slot.is_cell }} AND slot IS NULL AND NOT {{ is_blank(fields.slot) }}
            THEN {{ wrong("slot", "Name a slot, or leave it empty for every slot") }}
        {% for key in (fields.slot, fields.arm, fields.campaign) %}
        {% set name = key.field.name %}
        WHEN contains({{ key.column }}::VARCHAR, chr(0)) THEN {{ wrong(name, "Remove the NUL character in it") }}
        WHEN {{ is_rounded(key) }} THEN {{ wrong(name, "It has lost digits: save the column as text") }}
        WHEN length({{ key.column }}::VARCHAR) > {{ limits.MAX_ID_LENGTH }}
            THEN {{ wrong(name, "Shorten it to " ~ limits.MAX_ID_LENGTH ~ " characters") }}
        {% endfor %}
        WHEN NOT coalesce(active IN (0, 1), {{ is_blank(fields.active) }}) THEN {{ wrong("active", "Write true or false") }}
        {% for time in (fields.starts_at, fields.ends_at) if time.kind not in ("date", "wall", "instant") %}
        WHEN {{ time.column }} IS NULL AND NOT {{ is_blank(time) }}
            THEN {{ wrong(time.field.name, "Write it like 2027-01-31 or 2027-01-31 15:00, or set arms.date_order or arms.time_format") }}
        {% endfor %}
        WHEN ends_at < starts_at THEN 'ends before it starts. Correct starts_at or ends_at'
        {% for number in (fields.bid,) + amounts %}
        WHEN NOT coalesce({{ number.column }} >= 0 AND {{ number.column }} < 1e15, {{ is_blank(number) }})
            THEN {{ wrong(number.field.name, "Write a number that is not negative, like 1.5") }}
        {% endfor %}
        {% for share in (fields.min_share, fields.max_share) %}
        WHEN NOT coalesce({{ share.column }} BETWEEN 0 AND 1, {{ is_blank(share) }})
            THEN {{ wrong(share.field.name, "Write a share from 0 to 1, like 0.1 or 10%") }}
        {% endfor %}
        WHEN min_share > max_share THEN 'has a min_share above its max_share. Correct one of them'
    END AS problem
FROM typed
{% if form == "csv" %}
-- Empty lines, comments and a Total line name no arm.
WHERE CASE
    WHEN is_lone_cell AND prefix(first_cell, '# ') THEN FALSE
    WHEN arm IS NOT NULL THEN TRUE
    ELSE NOT coalesce(starts_total(first_cell), FALSE)
        AND NOT (TRUE{% for bound in fields.values() %} AND {{ is_blank(bound) }}{% endfor %})
END
{% endif %}
