{% from "sources/values.sql" import in_ranges, is_blank, is_missing, is_rounded, quoted %}
{% set fields = rows.fields %}
{% set time, views, outcome = fields.time, fields.get("views"), fields.get("reward") or fields.get("clicks") %}
{% set section = wanted.section %}
{% set ids = fields.values() | selectattr("field.want", "eq", "key") | list %}
{% set slots = ids | selectattr("field.setting", "eq", section ~ ".slot") | list %}
{% set keys = ids | rejectattr("field.name", "in", ("impression", "id")) | list %}
{# An empty part of a composite slot is a value of its own. #}
{% set optional = slots if slots[1:] else [] %}
{% set advice = " (set " ~ section ~ ".time_format, or map an sql that converts it)" %}
{% set is_csv = form == "csv" %}
{% set bounds = {
    "views": (0, 10 ** 12),
    "clicks": (0, 10 ** 12),
    "reward": (-(10 ** 15), 10 ** 15),
    "reward_squares": (0, 1e40),
    "outcomes": (0, 10 ** 12),
    "position": (1, limits.MAX_POSITIONS),
    "repeat": (0, 10 ** 12),
    "holdout": (0, 1),
} %}
{% macro is_good(bound) %}
{% set value, (low, high) = bound.column, bounds[bound.field.name] %}
{{ value }} BETWEEN {{ low }} AND {{ high }}
{%- if bound.field.name in ("views", "position", "repeat", "holdout") and bound.kind not in ("integer", "boolean") %} AND {{ value }} = floor({{ value }}){% endif %}
{% endmacro %}
{% macro unreadable(time, name) %}
CASE
            WHEN {{ is_blank(time) }} THEN {{ "no " ~ name }}
            {% if time.kind == "text" and dialect == "duckdb" and rows.date_order == "NULL" %}
            WHEN regexp_matches({{ time.raw }}, '^\D*\d\d?[./-]\d\d?[./-]\d\d')
                THEN {{ "ambiguous day and month (set " ~ section ~ ".date_order): " }} || {{ quoted(time) }}
            {% endif %}
            ELSE {{ "unreadable " ~ name ~ (advice if time.spelling.is_unknown else "") ~ ": " }} || {{ quoted(time) }}
        END
{%- endmacro %}
{% macro if_earned(value) %}
CAST(CASE {{ aside_is_zero }}WHEN {{ is_good(outcome) }} AND reward > 0 THEN {{ value }} ELSE 0 END AS DOUBLE PRECISION)
{%- endmacro %}
{% set aside_is_zero %}{% if is_csv %}WHEN aside IS NOT NULL THEN 0 {% endif %}{% endset %}
-- One row per source row. `problem` is NULL, or why the row cannot be used.
{% include "sources/typed.sql" %},

timed AS (  -- outside these years, a time is a placeholder such as 0001-01-01
    SELECT *, CASE WHEN "time" >= {{ earliest }} AND "time" < {{ latest }} THEN "time" END AS seconds
    FROM typed{% if dialect == "postgresql" %} OFFSET '0'{% endif %}

){% if is_csv %},
{% set cells = (keys or ids) | selectattr("is_cell") | selectattr("field.mapping", "string") | list %}

lines AS (  -- an `aside` is a line that is not data, and weighs nothing
    SELECT *, CASE
        WHEN seconds IS NULL{% for key in keys if key not in optional %} OR {{ is_missing(key) }}{% endfor %} THEN CASE
            WHEN prefix(first_cell, chr(2)) THEN 'a last line that is still being written: ' || first_cell[2:80]
            WHEN starts_total(first_cell){% for cell in cells + [time] if cell.kind == "text" %} OR starts_total({{ cell.raw }}){% endfor %} THEN 'a Total line'
            WHEN is_blank(first_cell){% for cell in fields.values() if cell.is_cell %} AND {{ is_blank(cell) }}{% endfor %} THEN 'an empty line'
            WHEN seconds IS NULL AND (is_lone_cell OR regexp_full_match(first_cell, '#.*|[-=_ ]{3,}')) THEN 'a note: ' || shown(first_cell)
            {% for cell in cells[-1:] %}
            WHEN lower({{ cell.column }}) = lower({{ cell.field.mapping }}) THEN 'a repeated header'
            {% endfor %}
            {% if views and views.is_cell %}
            WHEN {{ is_blank(time) }}{% for key in keys %} AND {{ is_missing(key) }}{% endfor %} THEN 'a Total line'
            {% endif %}
        END
        {% if views and views.kind != "boolean" %}
        WHEN prefix(first_cell, 'Total: '){% for cell in cells %} OR is_total({{ cell.column }}){% endfor %} THEN 'a Total line'
        {% endif %}
    END AS aside
    FROM timed
){% endif %}


SELECT
    source_file AS file_number,
    seconds,
    {% for id in ids %}
    {%+ if id in optional %}coalesce(CAST({{ id.column }} AS VARCHAR), '') AS {% endif %}{{ id.column }},
    {% endfor %}
    CAST(CASE {{ aside_is_zero }}{% if views %}WHEN {{ is_good(views) }} THEN "views" WHEN {{ is_blank(views) }} THEN 0{% else %}WHEN TRUE THEN 1{% endif %} END AS BIGINT) AS "views",
    {% if outcome %}
    CAST(CASE {{ aside_is_zero }}WHEN {{ is_good(outcome) }} THEN {{ outcome.column }} ELSE 0 END AS DOUBLE PRECISION) AS clicks,
    {% else %}
    CAST({{ 0 if section == "source" else 1 }} AS DOUBLE PRECISION) AS clicks,
    {% endif %}
    {% if "reward" in fields and section == "source" %}
    {% set number %}{% if "outcomes" in fields %}CASE WHEN {{ is_good(fields.outcomes) }} AND outcomes > 1e-9 THEN outcomes ELSE 1 END{% else %}1{% endif %}{% endset %}
    {% set log_value %}(ln(CAST(reward AS DOUBLE PRECISION)) - ln(CAST({{ number }} AS DOUBLE PRECISION))){% endset %}
    {{ if_earned(number) }} AS outcomes,
    {{ if_earned(number + " * " + log_value) }} AS log_values,
    {{ if_earned(number + " * power(" + log_value + ", 2)") }} AS log_squares,
    CAST(CASE WHEN {{ is_good(outcome) }} AND reward < 0 THEN -reward ELSE 0 END AS DOUBLE PRECISION) AS refunded,
    {% if "clicks" in fields %}
    CAST(CASE WHEN {{ is_good(fields.clicks) }} THEN {{ fields.clicks.column }} ELSE 0 END AS DOUBLE PRECISION) AS early_clicks,
    {% endif %}
    {% endif %}
    {% if "viewed_at" in fields %}
    viewed_at,
    {% endif %}
    {% if "reward_squares" in fields %}
    CAST(CASE WHEN {{ is_good(fields.reward_squares) }} THEN reward_squares ELSE 0 END AS DOUBLE PRECISION) AS reward_squares,
    {% endif %}
    {% if "position" in fields %}
    CAST(CASE WHEN {{ is_good(fields.position) }} THEN "position" END AS INTEGER) AS "position",
    {% endif %}
    {% if "repeat" in fields %}
    CAST(CASE WHEN {{ is_good(fields["repeat"]) }} THEN least("repeat", {{ limits.MAX_REPEAT }}) ELSE 0 END AS INTEGER) AS "repeat",
    {% endif %}
    {% if "holdout" in fields %}
    CASE WHEN holdout = 1 THEN 1 ELSE 0 END AS holdout,
    {% endif %}
    {% if "propensity" in fields %}
    CAST(CASE WHEN abs(propensity) < {{ 1e308 }} THEN propensity END AS DOUBLE PRECISION) AS propensity,
    {% endif %}
    CASE
        {% if is_csv %}
        WHEN aside IS NOT NULL THEN aside
        {% endif %}
        WHEN fault IS NOT NULL THEN fault
        WHEN seconds IS NULL THEN {{ unreadable(time, "time") }}
        {% if "viewed_at" in fields %}
        WHEN NOT coalesce(viewed_at >= {{ earliest }} AND viewed_at < {{ latest }}, FALSE)
            THEN {{ unreadable(fields.viewed_at, "viewed_at") }}
        {% endif %}
        {% for id in ids %}
        {% set name = id.field.name.partition("_")[0] %}
        {% if id not in optional and name != "id" %}
        WHEN {{ is_missing(id) }} THEN {{ "no impression id" if name == "impression" else "no " ~ name }}
        {% endif %}
        {% if id.is_cell or id.kind == "float" %}
        WHEN {{ is_rounded(id) }} THEN {{ name ~ " that has lost digits: " }} || {{ quoted(id) }}
        {% endif %}
        {% if form in ("csv", "json") and id in keys and id.kind == "text" %}
        WHEN contains({{ id.column }}, chr(0)) THEN {{ "NUL character in " ~ name ~ ": " }} || {{ quoted(id) }}
        {% endif %}
        {% endfor %}
        {% for name, bound in fields.items() if name in bounds %}
        {% set value = bound.column %}
        WHEN NOT coalesce({{ is_good(bound) }}, {{ is_blank(bound) }}) THEN CASE
            {% if name == "position" %}
            WHEN {{ value }} = 0 THEN 'bad position (1 is the top): '
            ELSE 'bad position: '
            {% elif name == "holdout" %}
            WHEN TRUE THEN 'holdout that is neither true nor false: '
            {% else %}
            {% if bound.kind == "text" and dialect == "duckdb" %}
            WHEN {{ value }} IS NULL AND is_either_way({{ bound.raw }}) THEN {{ "ambiguous " ~ name ~ " (set " ~ section ~ ".decimal): " }}
            {% endif %}
            WHEN {{ value }} IS NULL THEN {{ "non-numeric " ~ name ~ ": " }}
            WHEN NOT abs(CAST({{ value }} AS DOUBLE PRECISION)) < {{ 1e308 }} THEN {{ "non-finite " ~ name ~ ": " }}
            {% if name != "reward" %}
            WHEN {{ value }} < 0 THEN {{ "negative " ~ name ~ ": " }}
            {% endif %}
            WHEN {{ value }} <> floor({{ value }}) AND abs({{ value }}) < 1e12 THEN {{ "fractional " ~ name ~ ": " }}
            ELSE {{ "implausibly large " ~ name ~ ": " }}
            {% endif %}
        END || {{ quoted(bound) }}
        {% endfor %}
    END AS problem
FROM {% if is_csv %}lines{% else %}timed{% endif %}

{% if spans is not none and time.kind != "instant" %}
{# CASE keeps planners from taking the rows to be few. #}
WHERE CASE WHEN {{ in_ranges("seconds" | safe, spans, timeless) }} THEN TRUE ELSE FALSE END
{% endif %}
