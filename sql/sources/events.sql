{% from "sources/values.sql" import example, is_blank, is_missing, is_rounded, starts_with_total %}
{% set time, views = fields.time, fields.get("views") %}
{% set outcome = fields.get("clicks") or fields.reward %}
{% set ids = keys + ([fields.impression] if "impression" in fields else []) %}
{% set largest_count = 10 ** 12 %}
{% set bounds = {
    "views": (0, largest_count),
    "clicks": (0, largest_count),
    "reward": (-(10 ** 15), 10 ** 15),
    "reward_squares": (0, 1e40),
    "position": (1, limits.MAX_POSITIONS),
    "repeat": (0, largest_count),
} %}
{% set numbers = fields.values() | selectattr("field.name", "in", bounds) | list %}

{% macro is_good(reading) %}
{% set value, (low, high) = reading.column(), bounds[reading.field.name] %}
({{ value }} >= {{ low }} AND {{ value }} <= {{ high }}
{%- if reading.field.name in ("views", "position", "repeat") and reading.kind not in ("integer", "boolean") %}
 AND {{ value }} = floor({{ value }}){% endif %})
{% endmacro %}

{% macro number_problem(reading) %}
{% set name, value = reading.field.name, reading.column() %}
CASE
    {% if name == "position" %}
    WHEN {{ value }} = 0 THEN 'bad position (1 is the top): 0'
    ELSE {{ example("bad position", reading) }}
    {% else %}
    {% if reading.kind == "text" %}
    {% from "sources/text_numbers.sql" import either_way %}
    WHEN {{ value }} IS NULL AND {{ either_way(reading) }}
        THEN {{ example("ambiguous " ~ name ~ " (set source.decimal)", reading) }}
    {% endif %}
    WHEN {{ value }} IS NULL THEN {{ example("non-numeric " ~ name, reading) }}
    WHEN NOT abs(CAST({{ value }} AS DOUBLE PRECISION)) < {{ 1e308 }}
        THEN {{ example("non-finite " ~ name, reading) }}
    {% if name != "reward" %}
    WHEN {{ value }} < 0 THEN {{ example("negative " ~ name, reading) }}
    {% endif %}
    WHEN {{ value }} <> floor({{ value }}) AND abs({{ value }}) < {{ largest_count }}
        THEN {{ example("fractional " ~ name, reading) }}
    ELSE {{ example("implausibly large " ~ name, reading) }}
    {% endif %}
END
{% endmacro %}
-- One row per source row. `problem` is NULL, or why the row cannot be used. An `aside` is a line
-- of a report that is not data, such as its Total; it has no views.
SELECT
    file_number,
    seconds,
    {% for id in ids %}
    {{ id.column() }},
    {% endfor %}
    CAST(CASE
        {% if form == "csv" %}
        WHEN aside IS NOT NULL THEN 0
        {% endif %}
        {% if views %}
        WHEN {{ is_good(views) }} THEN "views"
        WHEN {{ is_blank(views) }} THEN 0
        {% else %}
        WHEN TRUE THEN 1
        {% endif %}
    END AS BIGINT) AS "views",
    CAST(CASE
        {% if form == "csv" %}
        WHEN aside IS NOT NULL THEN 0
        {% endif %}
        WHEN {{ is_good(outcome) }} THEN {{ outcome.column() }} ELSE 0
    END AS DOUBLE PRECISION) AS clicks,
    {% if "reward_squares" in fields %}
    CAST(CASE WHEN {{ is_good(fields.reward_squares) }} THEN reward_squares ELSE 0 END
        AS DOUBLE PRECISION) AS reward_squares,
    {% endif %}
    {% if "position" in fields %}
    CAST(CASE WHEN {{ is_good(fields.position) }} THEN "position" END AS INTEGER) AS "position",
    {% endif %}
    {% if "repeat" in fields %}
    CAST(CASE WHEN {{ is_good(fields["repeat"]) }} THEN least("repeat", {{ limits.MAX_REPEAT }}) ELSE 0 END
        AS INTEGER) AS "repeat",
    {% endif %}
    {% if "propensity" in fields %}
    CAST(CASE WHEN abs(propensity) < {{ 1e308 }} THEN propensity END AS DOUBLE PRECISION) AS propensity,
    {% endif %}
    CASE
        {% if form == "csv" %}
        WHEN aside IS NOT NULL THEN aside
        {% endif %}
        WHEN fault IS NOT NULL THEN fault
        WHEN seconds IS NULL THEN CASE
            WHEN {{ is_blank(time) }} THEN 'no time'
            {% if time.kind == "text" and not time.date_order %}
            WHEN {{ engine.matches(time.column("tidy"), "^[0-9]{1,2}[./-][0-9]{1,2}[./-][0-9]{2}") }}
                THEN {{ example("ambiguous day and month (set source.date_order)", time) }}
            {% endif %}
            ELSE {{ example("unreadable time", time) }}
        END
        {% for id in ids %}
        {% set name = id.field.name.partition("_")[0] %}
        WHEN {{ is_missing(id) }} THEN {{ "no impression id" if name == "impression" else "no " ~ name }}
        WHEN {{ is_rounded(id) }} THEN {{ example(name ~ " that has lost digits", id) }}
        {% if form in ("csv", "json") and name != "impression" and id.kind == "text" and not id.is_plain %}
        WHEN contains({{ id.column() }}, chr(0)) THEN {{ example("NUL character in " ~ name, id) }}
        {% endif %}
        {% endfor %}
        {% for reading in numbers %}
        WHEN NOT coalesce({{ is_good(reading) }}, {{ is_blank(reading) }})
            THEN {{ number_problem(reading) }}
        {% endfor %}
    END AS problem
FROM (
    SELECT
        *
        {% if form == "csv" %}
        {% set cells = keys | selectattr("is_cell") | selectattr("field.mapping", "string") | list %}
        , CASE
            WHEN seconds IS NULL {% for key in keys %}OR {{ is_missing(key) }} {% endfor %} THEN CASE
                WHEN {{ starts_with_total("first_cell" | identifier) }}
                    {% for cell in cells + ([time] if time.kind == "text" else []) %}
                    OR {{ starts_with_total(cell.column("raw")) }}
                    {% endfor %}
                    THEN 'a Total line'
                WHEN trim(coalesce(first_cell, '')) = ''
                    {% for reading in fields.values() if reading.is_cell %}
                    AND {{ is_blank(reading) }}
                    {% endfor %}
                    THEN 'an empty line'
                WHEN seconds IS NULL AND (is_lone_cell OR prefix(first_cell, '#')
                    OR regexp_full_match(first_cell, '[-=_ ]{3,}'))
                    THEN 'a note: ' || replace(substr(first_cell, 1, 40), chr(0), '')
                {% for cell in cells[-1:] %}
                WHEN lower({{ cell.column() }}) = lower({{ cell.field.mapping }}) THEN 'a repeated header'
                {% endfor %}
                {% if views and views.is_cell %}
                -- Some platforms leave their line of sums unlabelled.
                WHEN {{ is_blank(time) }} {% for key in keys %}AND {{ is_missing(key) }} {% endfor %}
                    THEN 'a Total line'
                {% endif %}
            END
            {% if views and not views.is_plain %}
            -- A day's subtotal has a time and keys. "Total Wine" is an ordinary name.
            {% for cell in cells %}
            WHEN CASE WHEN contains({{ cell.column() }}, 'otal') OR contains({{ cell.column() }}, 'OTAL')
                THEN regexp_full_match({{ cell.column() }}, '(?i)(grand |sub-? ?)?totals?(:.*)?') END
                OR {{ cell.column() }} IN ('合計', '総計', '小計')
                THEN 'a Total line'
            {% endfor %}
            WHEN prefix(first_cell, 'Total: ') THEN 'a Total line'
            {% endif %}
        END AS aside
        {% endif %}
    FROM (
        SELECT
            *,
            CASE WHEN "time" >= {{ earliest }} AND "time" < {{ latest }} THEN "time" END AS seconds
        FROM (
{{ relation }}
        ) AS converted
        {% if dialect == "postgresql" %}
        -- Or `seconds` is worked out again at every use. An unquoted 0 would forbid a parallel plan.
        OFFSET '0'
        {% endif %}
    ) AS timed
) AS typed
