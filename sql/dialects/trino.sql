{% macro hash() %}
abs(from_big_endian_64(xxhash64(to_utf8(json_format(CAST(ROW({{ varargs }}) AS JSON))))) % 2147483647)
{%- endmacro %}

{# The rest read users' values; duckdb.sql says what each gives. #}
{% macro matches(text, pattern) %}regexp_like({{ text }}, {{ pattern }}){% endmacro %}

{% macro replace(text, pattern, replacement) %}
regexp_replace({{ text }}, {{ pattern }}, {{ replacement }})
{%- endmacro %}

{% macro trim(text, characters) %}trim({{ text }}, {{ characters }}){% endmacro %}

{% macro attempt(value) %}TRY({{ value }}){% endmacro %}

{# A cast alone would take Java's "5d" and "5f". #}
{% macro try_number(text) %}
CASE WHEN NOT regexp_like({{ text }}, '[dDfF] *$') THEN TRY_CAST({{ text }} AS DOUBLE) END
{% endmacro %}

{% macro epoch(time, kind) %}
{% if kind == "instant" %}to_unixtime({{ time }})
{% elif kind == "wall" %}to_unixtime(with_timezone({{ time }}, 'UTC'))
{% else %}86400e0 * date_diff('day', DATE '1970-01-01', {{ time }})
{% endif %}
{% endmacro %}

{% macro try_day(year, month, day) %}
86400e0 * date_diff('day', DATE '1970-01-01',
    TRY_CAST(format('%04d-%02d-%02d', {{ year }}, {{ month }}, {{ day }}) AS DATE))
{% endmacro %}

{% macro try_iso(text, form) %}
{% set pattern = "^[0-9]{4}-[0-9]{2}-[0-9]{2}"
    ~ ("" if form == "day" else "[ T][0-9:]{8}([.][0-9]+)?")
    ~ ("(Z|[+-][0-9:]+)$" if form == "zoned" else "$") %}
CASE WHEN regexp_like({{ text }}, {{ pattern }})
    THEN TRY(to_unixtime(from_iso8601_timestamp_nanos(replace({{ text }}, ' ', 'T')
        {%- if form == "day" %} || 'T00:00:00'{% endif %}{% if form != "zoned" %} || 'Z'{% endif %})))
END
{% endmacro %}
