{% macro cell(number) %}c{{ number }}{% endmacro %}
{% set has_overflow = layout.style != "quoted" %}
{% set compression = "gzip" if layout.gzipped else "uncompressed" %}
(
        SELECT
            *,
            {% for name, values in folders.items() %}
            [{{ values }}][file_index::BIGINT + 1] AS {{ name }},
            {% endfor %}
            {% if layout.form == "csv" and has_overflow %}
            CASE
                WHEN {% if layout.may_end_empty %}{{ cell(layout.width) }} IS NOT NULL{% else %}trim({{ cell(layout.width) }}) <> ''{% endif %}

                    THEN 'too many cells: ' || left({{ cell(layout.width - 1) }} || {{ layout.delimiter }} || {{ cell(layout.width) }}, 40)
                WHEN {{ cell(keys | max | default(0)) }} IS NULL THEN 'too few cells'
            END AS source_fault,
            {% else %}
            NULL::VARCHAR AS source_fault,
            {% endif %}
            {% if numbers == range(numbers[0], numbers[-1] + 1) | list %}
            {{ numbers[0] }}{% if numbers[1:] %} + file_index::INTEGER{% endif %} AS source_file
            {% else %}
            [{{ numbers }}][file_index::BIGINT + 1] AS source_file
            {% endif %}
        {% if layout.form == "parquet" %}
        {# Writers leave NaN out of their statistics, which DuckDB would then use to skip our checks. #}
        FROM read_parquet([{{ paths }}], can_have_nan = TRUE, hive_partitioning = FALSE)
        {% elif layout.form == "json" %}
        {# With ignore_errors, a broken line becomes a row of NULLs, and so is counted. #}
        FROM read_json([{{ paths }}], format = {{ layout.style }}, records = TRUE,
            columns = { {% for key in keys or ["unused"] %}{{ key }}: 'VARCHAR', {% endfor %}},
            ignore_errors = {{ layout.style == "newline_delimited" }}, compression = {{ compression }}, hive_partitioning = FALSE)
        {% else %}
        FROM read_csv([{{ paths }}], auto_detect = FALSE, header = {{ layout.has_header }}, nullstr = chr(1),
            columns = { {% for number in range(layout.width + has_overflow) %}{{ cell(number) }}: 'VARCHAR', {% endfor %}},
            delim = {{ "," if layout.style == "tidy" else layout.delimiter }},
            {%- if layout.style == "unquoted" %} quote = '', escape = '', strict_mode = FALSE, null_padding = TRUE,
            {%- else %} quote = '"', escape = '"', strict_mode = TRUE,{% endif %}

            compression = {{ compression }}, hive_partitioning = FALSE)
        {% endif %}
    ) AS source
