{# hash_record is linear in its fields, so sums of it would miss a swap; hashint4 mixes it. #}
{% macro hash() %}CAST(hashint4(hash_record(ROW({{ varargs }}))) & 2147483646 AS BIGINT){% endmacro %}

{% macro digest(text) %}CAST(CAST('x' || left(md5({{ text }}), 15) AS BIT(60)) AS BIGINT){% endmacro %}

{% macro id_type() %}TEXT COLLATE "C"{% endmacro %}

{# The rest read users' values; duckdb.sql says what each gives. No cast here can be tried, so
   each is guarded. #}
{% macro try_number(text) %}
CASE WHEN length({{ text }}) < 100 AND {{ text }} ~* '^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-9]{1,2})? *$'
    THEN CAST({{ text }} AS DOUBLE PRECISION) END
{%- endmacro %}

{% macro try_day(year, month, day) %}
CASE WHEN {{ year }} > 0 AND {{ month }} BETWEEN 1 AND 12 THEN CASE
    WHEN date_part('month', make_date({{ year }}, {{ month }}, 1) + ({{ day }} - 1)) = {{ month }}
    THEN date_part('epoch', make_date({{ year }}, {{ month }}, {{ day }}))
END END
{%- endmacro %}

{% macro try_iso(text) %}
{% set pattern = "^([12][0-9]{3}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
    ~ "|20([02468][048]|[13579][26])-02-29)([ T]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,9})?)?"
    ~ "( ?(Z|UTC|[+-](0[0-9]|1[0-4])(:?[0-5][0-9])?))?)?$" %}
CASE WHEN {{ text }} ~ {{ pattern }} THEN date_part('epoch', CAST({{ text }} AS TIMESTAMPTZ)) END
{%- endmacro %}

{% macro names_zone(text) %}substr({{ text }}, 17) ~ '[-+ZU]'{% endmacro %}

{% macro epoch(time, kind) %}date_part('epoch', {{ time }}){% endmacro %}
