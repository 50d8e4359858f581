{# Macros about a field that is bound to a column or an expression. DuckDB reads text by the macros
   of text.sql; other engines take only ISO 8601 and plain numbers. #}

{% macro value_of(bound) %}
{% if bound.may_fail %}{{ engine.attempt(bound.value) }}{% else %}{{ bound.value }}{% endif %}
{% endmacro %}

{# Text, or an integer. #}
{% macro key(bound, raw) %}
{% if bound.is_cell %}read_id({{ raw }})
{%- elif bound.kind in ("text", "integer", "nothing") %}{{ raw }}
{%- elif bound.kind == "float" %}CASE
        WHEN abs({{ raw }}) <= {{ 2 ** 53 }} AND {{ raw }} = floor({{ raw }}) THEN CAST(CAST({{ raw }} AS BIGINT) AS VARCHAR)
        WHEN abs({{ raw }}) < {{ 1e308 }} THEN CAST({{ raw }} AS VARCHAR) END
{%- elif bound.kind == "decimal" %}regexp_replace(CAST({{ raw }} AS VARCHAR), '[.]0*$', '')
{%- else %}CAST({{ raw }} AS VARCHAR){% endif %}
{% endmacro %}

{% macro number(bound, raw) %}
{% if bound.kind == "text" and dialect == "duckdb" %}
{{ ("read_" ~ (bound.field.want if bound.field.want in ("share", "flag") else "number")) | safe }}({{ raw }}, {{ bound.marks }})
{%- elif bound.kind == "text" %}CASE WHEN lower({{ raw }}) IN ('true', 't') THEN 1 WHEN lower({{ raw }}) IN ('false', 'f') THEN 0
        ELSE {{ engine.try_number(raw) }} END
{%- elif bound.kind == "integer" %}{{ raw }}
{%- elif bound.kind == "boolean" %}CAST({{ raw }} AS INTEGER)
{%- elif bound.kind == "decimal" and dialect == "postgresql" %}
CASE WHEN abs({{ raw }}) < 1e-300 THEN 0 WHEN abs({{ raw }}) < 1e300 THEN CAST({{ raw }} AS DOUBLE PRECISION) END
{%- else %}CAST({{ raw }} AS DOUBLE PRECISION){% endif %}
{% endmacro %}

{# A time that is a number, as a double. A spreadsheet's 1.70929E+09 has lost the hour. #}
{% macro time_number(bound, raw) %}
{% if bound.kind != "text" %}CAST({{ raw }} AS DOUBLE PRECISION)
{%- else %}CASE WHEN strpos({{ raw }}, '+') = 0 OR length({{ raw }}) > 14 THEN {{ engine.try_number(raw) }} END{% endif %}
{% endmacro %}

{% macro number_time(n, spelling) %}
{% macro part(place, size=100) %}
{% if place > spelling.digits %}0{% else %}CAST(CAST(floor({{ n }} / {{ 10 ** (spelling.digits - place) }}) AS BIGINT) % {{ size }} AS INTEGER){% endif %}
{% endmacro %}
{% if spelling.form == "epoch" %}
{# Seconds to nanoseconds, by size. A smaller number is more likely an hour or a day of the month. #}
CASE WHEN {{ n }} < 1e8 AND {{ n }} <> 0 THEN NULL WHEN {{ n }} < 1e11 THEN {{ n }}
        {% for power in (3, 6, 9) %}WHEN {{ n }} < 1e{{ power + 11 }} THEN {{ n }} / 1e{{ power }} {% endfor %}END
{%- elif spelling.form == "serial" %}
{# A spreadsheet's days, to the second, since 10:00 is saved as .41666666. #}
CASE WHEN {{ n }} BETWEEN 25569 AND 99999 THEN round(({{ n }} - 25569) * 86400) END
{%- else %}
CASE WHEN {{ n }} >= 1e{{ spelling.digits - 1 }} AND {{ n }} < 1e{{ spelling.digits }} THEN
        CASE WHEN {{ part(10) }} < 24 AND {{ part(12) }} < 60 AND {{ part(14) }} < 60 THEN
        {{ engine.try_day(part(4, 10000), part(6), part(8)) }} + 3600 * {{ part(10) }} + 60 * {{ part(12) }} + {{ part(14) }}
        END END
{%- endif %}
{% endmacro %}

{# Epoch seconds, as if a time that names no zone were in UTC. `n` is its time_number. #}
{% macro time(bound, raw, n, order) %}
{% set form = bound.spelling.form %}
{% set spelt %}
{% if bound.kind != "text" %}NULL{% elif dialect == "duckdb" %}read_time({{ raw }}, {{ order }}){% else %}{{ engine.try_iso(raw) }}{% endif %}
{% endset %}
{% if bound.kind in ("date", "wall", "instant") %}{{ engine.epoch(raw, bound.kind) }}
{%- elif form == "format" %}coalesce(epoch_us(try_strptime(unpadded({{ raw }}), {{ bound.spelling.format }})) / 1e6, {{ spelt }})
{%- elif form != "text" %}coalesce({{ number_time(n, bound.spelling) }}, {{ spelt }})
{%- else %}{{ spelt }}{% endif %}
{% endmacro %}

{% macro is_day(bound) %}
{% if bound.kind == "text" and bound.spelling.form == "text" %}
{% if dialect == "duckdb" %}NOT has_clock({{ bound.raw }}){% else %}length({{ bound.raw }}) = 10{% endif %}
{% else %}{{ bound.kind == "date" or bound.spelling.days_only }}{% endif %}
{% endmacro %}

{# A zone's offset at a wall time: a search of its table, by halves. #}
{% macro offset(wall, table) %}
{% set half = table | length // 2 %}
{% if half %}CASE WHEN {{ wall }} < {{ table[half].since }} THEN {{ offset(wall, table[:half]) }} ELSE {{ offset(wall, table[half:]) }} END
{%- else %}{{ table[0].seconds }}{% endif %}
{% endmacro %}

{# Whether the source says "nothing here", as opposed to something unreadable. #}
{% macro is_blank(bound) %}
{% if bound.kind != "text" %}{{ bound.raw }} IS NULL
{%- elif dialect == "duckdb" %}is_blank({{ bound.raw }})
{%- else %}lower(trim(coalesce({{ bound.raw }}, ''))) IN ('', '-', '--', 'null', 'none'){% endif %}
{% endmacro %}

{% macro is_missing(key) %}
{% if key.kind == "integer" or key.is_cell %}{{ key.column }} IS NULL{% else %}coalesce({{ key.column }}, '') = ''{% endif %}
{% endmacro %}

{# A number too long for a float or a spreadsheet has lost the digits that told ids apart. #}
{% macro is_rounded(key) %}
{% if key.kind == "float" %}abs({{ key.raw }}) > {{ 2 ** 53 }} AND {{ key.column }} IS NOT NULL
{%- elif key.is_cell %}is_rounded({{ key.column }}){% else %}FALSE{% endif %}
{% endmacro %}

{% macro quoted(bound) %}
{% if bound.is_cell %}shown({{ bound.raw }})
{%- elif bound.kind == "text" and dialect == "duckdb" %}replace(left({{ bound.raw }}, 40), chr(0), '')
{%- else %}substr(CAST({{ bound.raw }} AS VARCHAR), 1, 40){% endif %}
{% endmacro %}

{% macro in_ranges(value, ranges, nulls) %}
({% if nulls %}{{ value }} IS NULL{% else %}FALSE{% endif %}
{% for low, high in ranges %} OR ({{ value }} {% if low is none %}IS NOT NULL{% else %}>= {{ low }}{% endif %}
{%- if high is not none %} AND {{ value }} < {{ high }}{% endif %}){% endfor %})
{%- endmacro %}
