{% macro hash() %}
abs(from_big_endian_64(xxhash64(to_utf8(json_format(CAST(ROW({{ varargs }}) AS JSON))))) % 2147483647)
{%- endmacro %}

{# The rest read users' values; duckdb.sql says what each gives. A cast would take Java's "5d". #}
{% macro try_number(text) %}
CASE WHEN NOT regexp_like({{ text }}, '[dDfF] *$') THEN TRY_CAST({{ text }} AS DOUBLE) END
{%- endmacro %}

{% macro try_day(year, month, day) %}
86400e0 * date_diff('day', DATE '1970-01-01',
    TRY_CAST(format('%04d-%02d-%02d', {{ year }}, {{ month }}, {{ day }}) AS DATE))
{%- endmacro %}

{% macro try_iso(text) %}
CASE WHEN regexp_like({{ text }}, '^\d{4}-\d\d-\d\d([ T]\d\d:[\d:.]+( ?(Z|UTC|[+-][\d:]+))?)?$')
    THEN to_unixtime(TRY_CAST(regexp_replace({{ text }}, '(?<=\d)T', ' ') AS TIMESTAMP(6) WITH TIME ZONE)) END
{%- endmacro %}

{% macro names_zone(text) %}regexp_like(substr({{ text }}, 17), '[-+ZU]'){% endmacro %}

{% macro attempt(value) %}TRY({{ value }}){% endmacro %}

{% macro epoch(time, kind) %}
{% if kind == "instant" %}to_unixtime({{ time }})
{%- elif kind == "wall" %}to_unixtime(with_timezone({{ time }}, 'UTC'))
{%- else %}86400e0 * date_diff('day', DATE '1970-01-01', {{ time }}){% endif %}
{% endmacro %}
