{# Adds to `relation` each reading's value: text or an integer for a key, epoch seconds for a
   time, and a number for the rest; NULL where blank or unreadable. Three steps, so that no work
   is repeated: the quick cast, a tidier text for what that missed, and the value. #}
{% from "sources/values.sql" import trimmed %}
{% set keys = readings | selectattr("field.want", "eq", "key") | list %}
{% set times = readings | selectattr("field.want", "eq", "time") | list %}
{% set numbers = readings | reject("in", keys + times) | list %}
{% set text_numbers = numbers | selectattr("kind", "eq", "text") | list %}
{% set text_times = times | selectattr("kind", "eq", "text") | list %}
{% set numeric_forms = ("epoch", "serial", "compact") %}
{% if text_numbers %}{% import "sources/text_numbers.sql" as text_number %}{% endif %}
{% if text_times %}{% import "sources/text_times.sql" as text_time %}{% endif %}
{% if text_times or times | selectattr("spelling.form", "in", numeric_forms) | list %}
{% import "sources/number_times.sql" as number_time %}
{% endif %}
{# PostgreSQL would otherwise paste each step into every use of it. #}
{% set fence %}
{% if dialect == "postgresql" and (text_numbers or text_times or (offsets + day_offsets) | length > 2
    and times | rejectattr("kind", "eq", "instant") | list) %}OFFSET '0'{% endif %}
{% endset %}

{% macro key(reading) %}
{% set raw = reading.column("raw") %}
{% if reading.is_cell %}
CASE
    WHEN {{ raw }} < '0' OR suffix({{ raw }}, ' ')
        {% if not reading.is_plain %}
        OR strlen({{ raw }}) <> length({{ raw }}) OR {{ raw }} IN ('NULL', '\N')
        {% endif %}
    THEN CASE WHEN {{ trimmed(raw) }} NOT IN ('', '-', '--', 'NULL', '\N', '#N/A', '#REF!', '#VALUE!')
        THEN replace({{ trimmed(raw) }}, chr(160), ' ') END
    ELSE {{ raw }}
END
{% elif reading.kind in ("text", "integer", "nothing") %}
{{ raw }}
{% elif reading.kind == "float" %}
CASE
    WHEN abs({{ raw }}) <= 9007199254740992 AND {{ raw }} = floor({{ raw }})
        THEN CAST(CAST({{ raw }} AS BIGINT) AS VARCHAR)
    WHEN abs({{ raw }}) < {{ 1e308 }} THEN CAST({{ raw }} AS VARCHAR)
END
{% elif reading.kind == "decimal" %}
{% set text %}CAST({{ raw }} AS VARCHAR){% endset %}
{{ engine.replace(text, "[.]0*$", "") }}
{% else %}
CAST({{ raw }} AS VARCHAR)
{% endif %}
{% endmacro %}

{% macro number(reading) %}
{% set raw = reading.column("raw") %}
{% if reading.kind == "integer" and reading.field.want != "time" %}
{{ raw }}
{% elif reading.kind == "boolean" %}
CAST({{ raw }} AS INTEGER)
{% elif reading.kind == "decimal" and dialect == "postgresql" %}
CASE WHEN abs({{ raw }}) < 1e-300 THEN 0 WHEN abs({{ raw }}) < 1e300
    THEN CAST({{ raw }} AS DOUBLE PRECISION) END
{% else %}
CAST({{ raw }} AS DOUBLE PRECISION)
{% endif %}
{% endmacro %}

{% macro quick_time(reading) %}
{% set raw = reading.column("raw") %}
{% if reading.kind in ("date", "wall", "instant") %}
{{ engine.epoch(raw, reading.kind) }}
{% elif reading.kind != "text" %}
{{ number(reading) }}
{% elif reading.spelling.form in numeric_forms %}
{# A spreadsheet's 1.70929E+09 has lost the hour. #}
CASE WHEN strpos({{ raw }}, '+') = 0 OR length({{ raw }}) > 14 THEN {{ engine.try_number(raw) }} END
{% elif reading.spelling.form == "other" %}
CAST(NULL AS DOUBLE PRECISION)
{% else %}
{{ engine.try_iso(raw, reading.spelling.form) }}
{% endif %}
{% endmacro %}

{# A search of the zone's table, by halves. #}
{% macro offset(wall, table) %}
{% set half = table | length // 2 %}
{% if half %}
CASE WHEN {{ wall }} < {{ table[half].since }} THEN {{ offset(wall, table[:half]) }}
ELSE {{ offset(wall, table[half:]) }} END
{%- else %}{{ table[0].seconds }}{% endif %}
{% endmacro %}

{% macro is_day(reading) %}
{% set quick = reading.kind == "date" or reading.spelling.form == "day"
    or (reading.spelling.form in numeric_forms and reading.spelling.days_only) %}
{% if reading.kind == "text" %}
CASE WHEN {{ reading.column("tidy") }} IS NULL THEN {{ quick }}
    ELSE {{ text_time.part(reading.column("tidy"), 4) }} = '' END
{% else %}{{ quick }}{% endif %}
{% endmacro %}

{% macro local(reading) %}
{% set wall = reading.column("wall") %}
{{ wall }} -
{% if offsets == day_offsets or reading.kind == "wall" %}
{{ offset(wall, offsets) }}
{% else %}
CASE WHEN {{ is_day(reading) }} THEN {{ offset(wall, day_offsets) }} ELSE {{ offset(wall, offsets) }} END
{% endif %}
{% endmacro %}

{% macro instant(reading) %}
{% set wall, tidy = reading.column("wall"), reading.column("tidy") %}
{% set is_absolute = reading.kind in ("instant", "nothing") or reading.spelling.form in ("zoned", "epoch") %}
{% if reading.kind == "text" %}
CASE
    {% if is_absolute %}
    WHEN {{ tidy }} IS NULL THEN {{ wall }}
    {% endif %}
    WHEN {{ tidy }} IS NOT NULL AND {{ wall }} IS NOT NULL AND {{ text_time.names_zone(tidy) }}
        THEN {{ wall }} - {{ text_time.offset(tidy) }}
    ELSE {{ local(reading) }}
END
{% elif is_absolute %}{{ wall }}
{% else %}{{ local(reading) }}
{% endif %}
{% endmacro %}

SELECT
    *
    {% for reading in times %}
    , {{ instant(reading) }} AS {{ reading.column() }}
    {% endfor %}
FROM (
    SELECT
        *
        {% for reading in numbers %}
        , {% if reading.kind == "text" %}
        coalesce({{ reading.column("quick") }}, {{ text_number.slow(reading) }})
        {% else %}{{ number(reading) }}{% endif %} AS {{ reading.column() }}
        {% endfor %}
        {% for reading in times %}
        {% set quick = reading.column("quick") %}
        {% if reading.spelling.form in numeric_forms %}
        {% set quick = number_time.seconds(quick, reading.spelling) %}
        {% endif %}
        , {% if reading.kind == "text" %}
        coalesce({{ quick }}, {{ text_time.wall(reading.column("tidy")) }})
        {% else %}{{ quick }}{% endif %}
        {% if reading.field.ends_day %}+ CASE WHEN {{ is_day(reading) }} THEN 86400 ELSE 0 END{% endif %}
            AS {{ reading.column("wall") }}
        {% endfor %}
    FROM (
        SELECT
            *
            {% for reading in text_numbers %}
            , CASE WHEN {{ reading.column("quick") }} IS NULL THEN {{ text_number.tidy(reading) }} END
                AS {{ reading.column("tidy") }}
            {% endfor %}
            {% for reading in text_times %}
            , CASE WHEN {{ reading.column("quick") }} IS NULL AND {{ reading.column("raw") }} <> ''
                THEN {{ text_time.parts(reading.column("raw"), reading.date_order) }}
            END AS {{ reading.column("tidy") }}
            {% endfor %}
        FROM (
            SELECT
                *
                {% for reading in keys %}
                , {{ key(reading) }} AS {{ reading.column() }}
                {% endfor %}
                {% for reading in text_numbers %}
                , {{ text_number.quick(reading) }} AS {{ reading.column("quick") }}
                {% endfor %}
                {% for reading in times %}
                , {{ quick_time(reading) }} AS {{ reading.column("quick") }}
                {% endfor %}
            FROM (
{{ relation }}
            ) AS mapped {{ fence }}
        ) AS quick {{ fence }}
    ) AS tidied {{ fence }}
) AS walled {{ fence }}
