{# Times written as text. The column's usual ISO form takes one cast. Any other is rewritten as
   year|month|day|hour|minute|second|a or p|zone's name|offset, and added up from those. #}
{% from "sources/values.sql" import trimmed %}

{% macro simple_text(raw) %}
{% set text %}
translate(lower({{ trimmed(raw) }}), '０１２３４５６７８９／：年月時分日秒|' || chr(160) || chr(8239), '0123456789/:--::  ?  ')
{% endset %}
{{ engine.replace(text, "^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[.]?,? +", "") }}
{% endmacro %}

{% macro parts(raw, order) %}
{% set day = "([0-9]{1,2})(?:st|nd|rd|th)?" %}
{% set month = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*" %}
{% set numbers = "^([0-9]{1,2})[./-]([0-9]{1,2})[./-]" %}
{% set end = "([^0-9:]|$)" %}
{% set rewrites = {
    "dmy": [(numbers ~ "([0-9]{4})", "$3-$2-$1"), (numbers ~ "([0-9]{2})" ~ end, "20$3-$2-$1$4")],
    "mdy": [(numbers ~ "([0-9]{4})", "$3-$1-$2"), (numbers ~ "([0-9]{2})" ~ end, "20$3-$1-$2$4")],
    "ymd": [("^([0-9]{2}[./-][0-9]{1,2}[./-][0-9]{1,2})" ~ end, "20$1$2")],
    none: [],
}["dmy" if order == "either" else order] + [
    ("^" ~ day ~ "[ ./-]+" ~ month ~ "[ .,/-]+([0-9]{4})", "$3-$2-$1"),
    ("^" ~ day ~ "[ ./-]+" ~ month ~ "[ .,/-]+([0-9]{2})" ~ end, "20$3-$2-$1$4"),
    ("^" ~ month ~ "[ ./-]+" ~ day ~ "[ ,/-]+([0-9]{4})", "$3-$1-$2"),
    ("^([0-9]{4})([0-9]{2})([0-9]{2})[t ]([0-9]{2}):?([0-9]{2}):?([0-9]{2})", "$1-$2-$3 $4:$5:$6"),
] %}
{% set text = namespace(sql=simple_text(raw)) %}
{% for pattern, replacement in rewrites %}
{% set text.sql = engine.replace(text.sql, pattern, replacement) %}
{% endfor %}
{{ engine.replace(
    text.sql,
    "^([0-9]{4})[./-] ?([0-9]{1,2}|[a-z]{3})[./-] ?([0-9]{1,2})[.]?"
    ~ "(?:(?:[t_:]|,? +(?:at )?)([0-9]{1,2})(?::([0-9]{2})?(?::([0-9]{2}(?:[.,][0-9]{1,9})?)?)?)?"
    ~ " ?(?:([ap])[.]?m[.]?)? ?(z|utc|gmt|[a-z]{1,3}[sde]t)?"
    ~ "(?:([+-](?:[0-9]{4}|[0-9]{1,2}(?::[0-9]{2})?))(?: [a-z]{3,4}| ?[(\\[].*)?)?)? *$",
    "$1|$2|$3|$4|$5|$6|$7|$8|$9",
) }}
{% endmacro %}

{% macro part(parts, number) %}split_part({{ parts }}, '|', {{ number }}){% endmacro %}

{% macro whole(parts, number) %}
coalesce(CAST(nullif({{ part(parts, number) }}, '') AS INTEGER), 0)
{% endmacro %}

{% macro wall(parts) %}
{% set hour = whole(parts, 4) %}
{% set second %}
coalesce(CAST(nullif(replace({{ part(parts, 6) }}, ',', '.'), '') AS DOUBLE PRECISION), 0)
{% endset %}
{% set month %}
CASE WHEN length({{ part(parts, 2) }}) < 3 THEN {{ whole(parts, 2) }} ELSE CAST(floor(
    (strpos(' jan feb mar apr may jun jul aug sep oct nov dec', ' ' || {{ part(parts, 2) }}) + 3) / 4
) AS INTEGER) END
{% endset %}
CASE WHEN strpos({{ parts }}, '|') > 0 THEN CASE
    WHEN {{ whole(parts, 5) }} < 60 AND {{ second }} < 61
        AND {{ hour }} * 60 + {{ whole(parts, 5) }}
            <= CASE WHEN {{ part(parts, 7) }} = '' THEN 1440 ELSE 779 END
    THEN {{ engine.try_day(whole(parts, 1), month, whole(parts, 3)) }}
        + 3600 * CASE {{ part(parts, 7) }}
            WHEN 'a' THEN {{ hour }} % 12 WHEN 'p' THEN {{ hour }} % 12 + 12 ELSE {{ hour }} END
        + 60 * {{ whole(parts, 5) }} + {{ second }}
END END
{% endmacro %}

{% macro names_zone(parts) %}{{ part(parts, 8) }} || {{ part(parts, 9) }} <> ''{% endmacro %}

{# NULL for a name that several zones share, such as CST or IST. #}
{% macro offset(parts) %}
{% set digits %}replace(substr({{ part(parts, 9) }}, 2), ':', ''){% endset %}
CASE
    WHEN {{ part(parts, 9) }} <> '' THEN
        CASE WHEN substr({{ part(parts, 9) }}, 1, 1) = '-' THEN -1 ELSE 1 END
        * CASE
            WHEN length({{ digits }}) <= 2 THEN 3600 * CAST({{ digits }} AS INTEGER)
            ELSE 3600 * CAST(substr({{ digits }}, 1, length({{ digits }}) - 2) AS INTEGER)
                + 60 * CAST(substr({{ digits }}, length({{ digits }}) - 1) AS INTEGER)
        END
    ELSE 3600 * CASE {{ part(parts, 8) }}
        {% for name, hours in {
            "z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "jst": 9, "kst": 9,
            "edt": -4, "est": -5, "cdt": -5, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8,
        }.items() %}
        WHEN {{ name }} THEN {{ hours }}
        {% endfor %}
    END
END
{% endmacro %}
