{# Numbers written as text. Plain ones take one cast; only the rest meet a regular expression. #}
{% from "sources/values.sql" import trimmed %}

{% macro quick(reading) %}
{% set raw = reading.column("raw") %}
{% if reading.field.want == "share" and reading.separators.point == "decimal" %}
{% set percent %}substr({{ raw }}, 1, length({{ raw }}) - 1){% endset %}
CASE WHEN {{ raw }} LIKE '%!%' ESCAPE '!' THEN {{ engine.try_number(percent) }} / 100
    ELSE {{ engine.try_number(raw) }} END
{% elif reading.separators.point == "decimal" %}
{{ engine.try_number(raw) }}
{% else %}
CASE WHEN strpos({{ raw }}, '.') = 0 THEN {{ engine.try_number(raw) }} END
{% endif %}
{% endmacro %}

{# Only digits, separators and a sign are left; true is 1 and false is 0. #}
{% macro tidy(reading) %}
{% set raw = reading.column("raw") %}
{% set is_flag = reading.field.want == "flag" %}
{% set text %}
translate(lower({{ trimmed(raw) }}), '０１２３４５６７８９．，％−’' || chr(160) || chr(8239), '0123456789.,%-   ')
{% endset %}
{% set text = engine.replace(text, "^[(](.*)[)]$|^([0-9].*)-$", "-$1$2") %}
{% set text = engine.replace(text, "^(-?) ?[$€£¥￥] ?| ?[$€£¥円]$", "$1") %}
{% set text = engine.replace(text, "[ ']([0-9]{3})", "$1") %}
{% if reading.field.want == "share" %}
{% set text = engine.replace(text, " ?%$", "") %}
{% endif %}
CASE
    WHEN {{ raw }} IS NULL OR {{ raw }} = '' THEN NULL
    WHEN {{ raw }} IN ('false', 'False', 'FALSE') THEN '0'
    WHEN {{ raw }} IN ('true', 'True', 'TRUE') THEN '1'
    WHEN lower({{ trimmed(raw) }}) IN ('true', 't', 'yes', 'y'
        {%- if is_flag %}, 'on', 'active', 'enabled'{% endif %}) THEN '1'
    WHEN lower({{ trimmed(raw) }}) IN ('false', 'f', 'no', 'n'
        {%- if is_flag %}, 'off', 'inactive', 'disabled', 'paused', 'removed'{% endif %}) THEN '0'
    ELSE {{ text }}
END
{% endmacro %}

{% macro either_way(reading) %}
{{ engine.matches(reading.column("tidy"), "^-?[1-9][0-9]{0,2}[.,][0-9]{3}$") }}
{% endmacro %}

{% macro slow(reading) %}
{% set tidy = reading.column("tidy") %}
{% set plain %}
CASE
    WHEN strpos({{ tidy }}, ',') = 0 AND strpos({{ tidy }}, '.') = 0 THEN {{ tidy }}
    WHEN {{ either_way(reading) }} THEN CASE
        {% for mark, meaning in ((".", reading.separators.point), (",", reading.separators.comma)) %}
        WHEN strpos({{ tidy }}, {{ mark }}) > 0 THEN
            {% if meaning %}
            replace({{ tidy }}, {{ mark }}, {{ "." if meaning == "decimal" else "" }})
            {% else %}
            CAST(NULL AS VARCHAR)
            {% endif %}
        {% endfor %}
    END
    WHEN {{ engine.matches(tidy, "^-?[1-9][0-9]{0,2}(,[0-9]{2,3})*,[0-9]{3}([.][0-9]+)?$") }}
        THEN replace({{ tidy }}, ',', '')
    WHEN {{ engine.matches(tidy, "^-?([1-9][0-9]{0,2}([.][0-9]{3})+(,[0-9]+)?|[0-9]+,[0-9]+)$") }}
        THEN replace(replace({{ tidy }}, '.', ''), ',', '.')
    ELSE {{ tidy }}
END
{% endset %}
CASE WHEN {{ tidy }} = '0' THEN 0 WHEN {{ tidy }} IS NOT NULL THEN {{ engine.try_number(plain) }}
    {% if reading.field.want == "share" %}
    / CASE WHEN strpos(translate({{ reading.column("raw") }}, '％', '%'), '%') > 0 THEN 100 ELSE 1 END
    {% endif %}
END
{% endmacro %}
