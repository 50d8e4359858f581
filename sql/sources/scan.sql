{% macro cell(number) %}{{ ("c" ~ number) | identifier }}{% endmacro %}
{% set has_overflow = layout.style != "quoted" %}
{% set compression = "gzip" if layout.gzipped else "uncompressed" %}
-- One row per line or record of files that share a layout. Untyped columns stay text.
SELECT
    {% if layout.form == "parquet" %}
    *,
    {% endif %}
    {% for each in layout.cells %}
    {% if each.at is none %}
    [{{ path_values[each.name] }}][CAST(file_index AS BIGINT) + 1]
    {% elif layout.form == "csv" %}
    {{ cell(each.at) }}
    {% elif pointers[each.at] %}
    json_extract_string(TRY_CAST({{ each.at[0] | identifier }} AS JSON), {{ pointers[each.at] }})
    {% else %}
    {{ each.at[0] | identifier }}
    {% endif %}
        AS {{ ("source_cell_" ~ loop.index0) | identifier }},
    {% endfor %}
    {% if layout.form == "csv" %}
    c0 AS source_first_cell,
    {% if layout.width > 1 %}c1 IS NULL{% else %}FALSE{% endif %} AS source_is_lone_cell,
    {% else %}
    CAST(NULL AS VARCHAR) AS source_first_cell,
    FALSE AS source_is_lone_cell,
    {% endif %}
    {% if layout.form == "csv" and has_overflow %}
    CASE
        WHEN {{ cell(layout.width) }} IS NOT NULL
            {% if not layout.may_end_empty %}AND trim({{ cell(layout.width) }}) <> ''{% endif %}

            THEN 'too many cells: ' || substr(concat_ws(
                {{ layout.delimiter }}, {{ cell(layout.width - 1) }}, {{ cell(layout.width) }}
            ), 1, 40)
        WHEN {{ cell(last_needed) }} IS NULL THEN 'too few cells'
    END
    {% else %}
    CAST(NULL AS VARCHAR)
    {% endif %}
        AS source_fault,
    {% if numbers | length == 1 %}
    {{ numbers[0] }}
    {% elif consecutive %}
    CAST(file_index AS INTEGER) + {{ numbers[0] }}
    {% else %}
    [{{ numbers }}][CAST(file_index AS BIGINT) + 1]
    {% endif %}
        AS source_file
{% if layout.form == "parquet" %}
-- Writers leave NaN out of their statistics, which DuckDB would then use to skip our checks.
FROM read_parquet([{{ patterns }}], hive_partitioning = FALSE, can_have_nan = TRUE)
{% elif layout.form == "json" %}
FROM read_json(
    [{{ patterns }}],
    format = {{ layout.style }},
    records = TRUE,
    -- A broken line becomes a row of NULLs, and so is counted.
    ignore_errors = {{ layout.style == "newline_delimited" }},
    columns = { {% for key in keys or ["unused"] %}{{ key }}: 'VARCHAR', {% endfor %} },
    compression = {{ compression }},
    hive_partitioning = FALSE
)
{% else %}
FROM read_csv(
    [{{ patterns }}],
    auto_detect = FALSE,
    header = TRUE,
    delim = {{ "," if layout.style == "tidy" else layout.delimiter }},
    {% if layout.style == "unquoted" %}
    quote = '', escape = '', strict_mode = FALSE, null_padding = TRUE,
    {% else %}
    quote = '"', escape = '"', strict_mode = TRUE,
    {% endif %}
    nullstr = {{ absent }},
    columns = {
        {% for number in range(layout.width + has_overflow) %}{{ cell(number) }}: 'VARCHAR', {% endfor %}

    },
    compression = {{ compression }},
    hive_partitioning = FALSE
)
{% endif %}
