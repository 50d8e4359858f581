{# Macros about a reading: a field bound to a source's column or expression. #}

{% macro value_of(reading) %}
{% if reading.may_fail %}{{ engine.attempt(reading.value) }}{% else %}{{ reading.value }}{% endif %}
{% endmacro %}

{% macro trimmed(text) %}{{ engine.trim(text, " \t\r\n\u00a0\u3000\u202f\ufeff\u200b") }}{% endmacro %}

{# Whether the source says "nothing here", as opposed to something unreadable. #}
{% macro is_blank(reading) %}
{% set raw = reading.column("raw") %}
{% if reading.kind == "text" %}
({{ raw }} IS NULL OR {{ raw }} = ''
    OR lower({{ trimmed(raw) }}) IN ('', '-', '--', '—', '–', 'null', 'none', '\n'))
{% else %}
({{ raw }} IS NULL)
{% endif %}
{% endmacro %}

{% macro is_missing(key) %}
({{ key.column() }} IS NULL{% if key.kind != "integer" and not key.is_cell %} OR {{ key.column() }} = ''{% endif %})
{% endmacro %}

{% macro quoted(reading) %}
{% set text %}substr(CAST({{ reading.column("raw") }} AS VARCHAR), 1, 40){% endset %}
{% if dialect == "duckdb" %}replace({{ text }}, chr(0), ''){% else %}{{ text }}{% endif %}
{% endmacro %}

{% macro example(reason, reading) %}{{ reason ~ ": " }} || {{ quoted(reading) }}{% endmacro %}

{# A number too long for a float or a spreadsheet has lost the digits that told ids apart. #}
{% macro is_rounded(key) %}
{% if key.kind == "float" %}
abs({{ key.column("raw") }}) > 9007199254740992 AND {{ key.column() }} IS NOT NULL
{% elif key.is_cell %}
CASE WHEN strlen({{ key.column() }}) BETWEEN 7 AND 23 AND contains({{ key.column() }}, '+')
    THEN regexp_full_match({{ key.column() }}, '[0-9][.,][0-9]+[Ee][+][0-9]{2}') ELSE FALSE END
{% else %}
FALSE
{% endif %}
{% endmacro %}

{% macro in_ranges(value, ranges, nulls) %}
({% if nulls %}{{ value }} IS NULL{% else %}FALSE{% endif %}

{% for low, high in ranges %}
    OR ({{ value }} {% if low is none %}IS NOT NULL{% else %}>= {{ low }}{% endif %}
    {%- if high is not none %} AND {{ value }} < {{ high }}{% endif %})
{% endfor %})
{% endmacro %}

{# The word that starts a report's line of sums, in the languages of the large ad platforms. #}
{% macro starts_with_total(text) %}
regexp_matches({{ text }}, '(?i)^\s*((grand |sub-? ?|report |overall )?(totals?|totale|totaal|sum|summe|summary|gesamt\pL*|insgesamt|итого)($|[^\pL\pN_])|合計|総計|小計|总计|合计|합계)')
{% endmacro %}
