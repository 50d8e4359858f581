{% import "sources/values.sql" as read %}
{# A file's rows, with the typed form of each text column that an expression computes with. #}
(
        SELECT * REPLACE (CASE
            WHEN source_fault IS NOT NULL THEN source_fault
            {% for (column, type), operand in operands.items() %}
            WHEN {{ operand.column }} IS NULL AND NOT is_blank({{ operand.value }})
                THEN {{ "unreadable " ~ column.name ~ ": " }} || shown({{ operand.value }})
            {% endfor %}
        END AS source_fault)
        FROM (
            SELECT
                *,
                {% for (column, type), operand in operands.items() %}
                {% set text = operand.value %}
                {% if type == "DOUBLE" %}{{ read.number(operand, text) }}
                {%- elif type == "BIGINT" %}if_whole({{ read.number(operand, text) }})
                {%- elif type == "VARIANT[]" %}TRY_CAST(TRY_CAST({{ text }} AS JSON)::VARIANT AS VARIANT[])
                {%- else %}make_timestamp(if_whole(round(1e6 * {{ read.time(operand, text, read.time_number(operand, text), order) }})))::{{ type | safe }}
                {%- endif %} AS {{ operand.column }},
                {% endfor %}
            FROM {{ relation }}
        )
    ) AS source
