{% from "sources/values.sql" import value_of %}
-- One row per source row, with each field as the source has it.
SELECT
    {% for reading in readings %}
    {{ value_of(reading) }} AS {{ reading.column("raw") }},
    {% endfor %}
    {% if form == "table" %}
    0 AS file_number,
    {% else %}
    source_file AS file_number,
    source_first_cell AS first_cell,
    source_is_lone_cell AS is_lone_cell,
    {% endif %}
    coalesce(
        {% if form == "table" %}CAST(NULL AS VARCHAR){% else %}source_fault{% endif %},
        {% for reading in readings if reading.may_fail %}
        {% set is_null %}{{ reading.value }} IS NULL{% endset %}
        CASE WHEN {{ engine.attempt(is_null) }} IS NULL
            THEN {{ "the sql of " ~ reading.field.setting ~ " fails" }} END,
        {% endfor %}
        NULL
    ) AS fault
FROM {{ relation }}
{% if where %}
WHERE {{ where }}
{% endif %}
