{# A hash of the values, from 0 to 2^31 - 2. #}
{% macro hash() %}CAST(hash({{ varargs }}) & 2147483646 AS BIGINT){% endmacro %}

{# 60 bits that stand for a text, the same on every engine and in every version. #}
{% macro digest(text) %}CAST('0x' || left(md5({{ text }}), 15) AS BIGINT){% endmacro %}

{# The type of `slot` and `arm`: text that sorts by its bytes. #}
{% macro id_type() %}TEXT{% endmacro %}

{# The rest read users' values, and give NULL where a cast would fail. #}
{% macro try_number(text) %}TRY_CAST({{ text }} AS DOUBLE){% endmacro %}

{% macro try_day(year, month, day) %}epoch(TRY(make_date({{ year }}, {{ month }}, {{ day }}))){% endmacro %}

{% macro names_zone(text) %}names_zone({{ text }}){% endmacro %}

{# DuckDB 1.5 moves what two expressions share out of their TRY, though never out of a THEN. #}
{% macro attempt(value) %}CASE WHEN random() < 2 THEN TRY({{ value }}) END{% endmacro %}

{# Epoch seconds of a "date", a "wall" time or an "instant". epoch() of the last is very slow. #}
{% macro epoch(time, kind) %}
{% if kind == "date" %}epoch({{ time }})
{%- elif kind == "wall" %}epoch_us({{ time }}) / 1e6
{%- else %}epoch_us(CAST({{ time }} AS TIMESTAMPTZ)) / 1e6{% endif %}
{% endmacro %}
