{% from "sources/values.sql" import example, is_blank %}
-- One row per source row, with text columns typed as expressions use them.
(
    SELECT
        * REPLACE (CASE
            WHEN source_fault IS NOT NULL THEN source_fault
            {% for use, reading in operands if use != "text" %}
            WHEN {{ reading.column("typed") }} IS NULL AND NOT {{ is_blank(reading) }}
                THEN {{ example("unreadable " ~ reading.field.setting, reading) }}
            {% endfor %}
        END AS source_fault)
    FROM (
        SELECT
            *,
            {% for use, reading in operands %}
            {% set value = reading.column() %}
            {% if use == "whole" %}
            CASE WHEN {{ value }} = floor({{ value }}) THEN TRY_CAST({{ value }} AS BIGINT) END
            {% elif use != "time" %}
            {{ value }}
            {% elif reading.spelling.days_only %}
            CAST(make_timestamp(TRY_CAST({{ value }} * 1e6 AS BIGINT)) AS DATE)
            {% elif reading.spelling.form == "zoned" %}
            make_timestamptz(TRY_CAST({{ value }} * 1e6 AS BIGINT))
            {% else %}
            make_timestamp(TRY_CAST({{ value }} * 1e6 AS BIGINT))
            {% endif %}
                AS {{ reading.column("typed") }},
            {% endfor %}
        FROM ({{ relation }}) AS converted
    ) AS operands
) AS source
