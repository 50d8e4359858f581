{# A hash of the values, from 0 to 2^31 - 2. #}
{% macro hash() %}CAST(hash({{ varargs }}) & 2147483646 AS BIGINT){% endmacro %}

{# The type of `slot` and `arm`: text that sorts by its bytes. #}
{% macro id_type() %}TEXT{% endmacro %}

{# The rest read users' values, and give NULL where a cast would fail. #}
{% macro matches(text, pattern) %}regexp_matches({{ text }}, {{ pattern }}){% endmacro %}

{# Replaces every match. $1 is the first group. #}
{% macro replace(text, pattern, replacement) %}
regexp_replace({{ text }}, {{ pattern }}, {{ replacement.replace("$", "\\") }}, 'g')
{%- endmacro %}

{% macro trim(text, characters) %}trim({{ text }}, {{ characters }}){% endmacro %}

{# DuckDB 1.5 moves what two expressions share out of their TRY, though never out of a THEN. #}
{% macro attempt(value) %}CASE WHEN random() < 2 THEN TRY({{ value }}) END{% endmacro %}

{% macro try_number(text) %}TRY_CAST({{ text }} AS DOUBLE){% endmacro %}

{# Epoch seconds of a "date", a "wall" time or an "instant". epoch() of the last is very slow. #}
{% macro epoch(time, kind) %}
{% if kind == "date" %}epoch({{ time }})
{% elif kind == "wall" %}(epoch_us({{ time }}) / 1e6)
{% else %}(epoch_us(CAST({{ time }} AS TIMESTAMPTZ)) / 1e6)
{% endif %}
{% endmacro %}

{% macro try_day(year, month, day) %}
epoch(TRY(make_date({{ year }}, {{ month }}, {{ day }})))
{% endmacro %}

{# Epoch seconds of ISO text that is a "day", "naive" or "zoned". The shape is tested first, since
   the casts pass over a trailing "PM" or offset. #}
{% macro try_iso(text, form) %}
{% if form == "day" %}
CASE WHEN {{ text }} LIKE '____-__-__' THEN epoch(TRY_CAST({{ text }} AS DATE)) END
{% elif form == "naive" %}
CASE WHEN {{ text }} LIKE '____-__-_____:__:__'
    OR ({{ text }} LIKE '____-__-_____:__:__.%' AND TRY_CAST({{ text }}[20:] AS DOUBLE) IS NOT NULL)
    THEN epoch_us(TRY_CAST({{ text }} AS TIMESTAMP)) / 1e6 END
{% else %}
CASE WHEN suffix({{ text }}, '+00:00') OR suffix({{ text }}, 'Z') OR suffix({{ text }}, '+00')
    OR regexp_matches({{ text }}, ':[0-9.]+[+-][0-9]{2}(:[0-9]{2})?$')
    THEN CASE WHEN {{ text }} LIKE '____-%' THEN epoch_us(TRY_CAST({{ text }} AS TIMESTAMPTZ)) / 1e6 END
END
{% endif %}
{% endmacro %}
