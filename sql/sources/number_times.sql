{# Times written as numbers. `number` is a column of doubles. #}

{# Seconds, milliseconds, microseconds or nanoseconds, by size: they overlap only before 1973.
   A smaller number, 0 apart, is more likely an hour or a day of the month than a time. #}
{% macro epoch(number) %}
CASE
    WHEN {{ number }} < {{ 1e8 }} AND {{ number }} <> 0 THEN NULL
    {% for unit in (1.0, 1e3, 1e6, 1e9) %}
    WHEN {{ number }} < {{ unit * 1e11 }} THEN {{ number }}{% if unit > 1 %} / {{ unit }}{% endif %}

    {% endfor %}
END
{% endmacro %}

{# A spreadsheet's days since 1899, to the second, since 10:00 is saved as .41666666. #}
{% macro serial(number) %}
CASE WHEN {{ number }} BETWEEN 25569 AND 99999 THEN round(({{ number }} - 25569) * 86400) END
{% endmacro %}

{# 20270102, or with the hour, the minute and the second after it. #}
{% macro compact(number, digits) %}
{% macro pair(place, size=100) %}
{% if place > digits %}0{% else %}
CAST(CAST(floor({{ number }} / {{ 10.0 ** (digits - place) }}) AS BIGINT) % {{ size }} AS INTEGER)
{% endif %}
{% endmacro %}
CASE WHEN {{ number }} >= {{ 10.0 ** (digits - 1) }} AND {{ number }} < {{ 10.0 ** digits }} THEN
    CASE WHEN {{ pair(10) }} < 24 AND {{ pair(12) }} < 60 AND {{ pair(14) }} < 60 THEN
        {{ engine.try_day(pair(4, 10000), pair(6), pair(8)) }}
        + 3600 * {{ pair(10) }} + 60 * {{ pair(12) }} + {{ pair(14) }}
    END
END
{% endmacro %}

{% macro seconds(number, spelling) %}
{% if spelling.form == "epoch" %}{{ epoch(number) }}
{% elif spelling.form == "serial" %}{{ serial(number) }}
{% else %}{{ compact(number, spelling.digits) }}
{% endif %}
{% endmacro %}
