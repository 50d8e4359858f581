{% from "sources/values.sql" import value_of %}
{% from "sources/text_times.sql" import simple_text %}
-- One row per file that has dates like 01/02/2024, with an example of each kind of evidence.
-- 24/03/01 may also start with its year, so it shows nothing.
SELECT
    file_number,
    min(CASE WHEN one > 12 AND one <= 31 AND two <= 12 AND three > 99 THEN value END) AS day_first,
    min(CASE WHEN two > 12 AND two <= 31 AND one <= 12 THEN value END) AS month_first,
    min(CASE WHEN two <= 12 AND (three <= 99 OR (one <= 12 AND one <> two)) THEN value END) AS unclear
FROM (
    SELECT
        file_number,
        substr(value, 1, 40) AS value,
        {% for name in ("one", "two", "three") %}
        CAST({{ engine.replace(
            "simple" | identifier,
            "^([0-9]{1,2})[./-]([0-9]{1,2})[./-]([0-9]{2,4})[^|]*$",
            "$" ~ loop.index,
        ) }} AS INTEGER) AS {{ name | identifier }}{% if not loop.last %},{% endif %}

        {% endfor %}
    FROM (
        SELECT file_number, value, {{ simple_text("value" | identifier) }} AS simple
        FROM (
            SELECT DISTINCT
                {% if is_table %}0{% else %}source_file{% endif %} AS file_number,
                {{ value_of(reading) }} AS value
            FROM {{ relation }}
        ) AS mapped
    ) AS simplified
    WHERE {{ engine.matches("simple" | identifier, "^[0-9]{1,2}[./-][0-9]{1,2}[./-][0-9]{2,4}[^|]*$") }}
) AS dates
GROUP BY file_number
