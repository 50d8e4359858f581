{% import "sources/values.sql" as read %}
{% set times = rows.fields.values() | selectattr("field.want", "eq", "time") | list %}
{% set zone, day_zone = wanted.zone, wanted.day_zone %}
{% set is_file = form != "table" %}
{# PostgreSQL would paste each step into every use of it. An unquoted 0 would forbid a parallel plan. #}
{% set fence %}{% if dialect == "postgresql" %} OFFSET '0'{% endif %}{% endset %}
{% macro offset(wall, zone) %}
{% if dialect == "duckdb" and zones[zone][1:] %}{{ ("offset in " ~ zone) | identifier }}({{ wall }})
{%- else %}{{ read.offset(wall, zones[zone]) }}{% endif %}
{% endmacro %}
WITH mapped AS (  -- each field as the source has it
    SELECT
        {% for bound in rows.fields.values() %}
        {{ read.value_of(bound) }} AS {{ bound.raw }},
        {% endfor %}
        {% for bound in times if bound.spelling.is_number %}
        {{ read.time_number(bound, read.value_of(bound)) }} AS {{ bound.stage("number") }},
        {% endfor %}
        {% if form == "csv" %}
        c0 AS first_cell,
        {%+ if rows.relation.layout.width > 1 %}c1 IS NULL{% else %}FALSE{% endif %} AS is_lone_cell,
        {% endif %}
        {% for bound in rows.fields.values() if bound.may_fail %}
        {%+ if loop.first %}coalesce({% if is_file %}source_fault{% else %}NULL{% endif %}{% endif %},
            CASE WHEN {{ engine.attempt(bound.value + " IS NULL") }} IS NULL THEN {{ "the sql of " ~ bound.field.setting ~ " fails" }} END
        {%- if loop.last %}){% endif %}
        {% else %}
        {%+ if is_file %}source_fault{% else %}CAST(NULL AS VARCHAR){% endif %}
        {% endfor %} AS fault,
        {%+ if not is_file %}0 AS {% endif %}source_file
    FROM {{ rows.relation.sql }}
    {% if ranges is not none %}
    {# The bare column, so that its indexes and partitions are used. #}
    WHERE {{ read.in_ranges(read.value_of(times[0]), ranges, timeless) }}
    {% endif %}
    {% if among is not none %}
    {% set id = rows.fields.impression %}
    {%+ if ranges is none %}WHERE{% else %}AND{% endif %} {% if among.is_text %}CAST({{ read.key(id, read.value_of(id)) }} AS VARCHAR){% else %}{{ read.value_of(id) }}{% endif %} IN ({{ among.ids }})
    {% endif %}
),

parsed AS (  -- NULL where blank or unreadable; times are epoch seconds
    SELECT
        *
        {%- for bound in rows.fields.values() %},
        {%+ if bound.field.want == "key" %}{{ read.key(bound, bound.raw) }} AS {{ bound.column }}
        {%- elif bound.field.want != "time" %}{{ read.number(bound, bound.raw) }} AS {{ bound.column }}
        {%- else %}{{ read.time(bound, bound.raw, bound.stage("number"), rows.date_order) }}
        {%- if bound.field.ends_day %} + CASE WHEN {{ read.is_day(bound) }} THEN 86400 ELSE 0 END{% endif %} AS {{ bound.stage("wall") }}
        {%- endif %}
        {% endfor %}

    FROM mapped{% if has_text or zones.values() | map("length") | max > 1 %}{{ fence }}{% endif %}

),

typed AS (  -- times that name no zone are placed in theirs
    SELECT
        *
        {%- for bound in times %},
        {% set wall, spelling = bound.stage("wall"), bound.spelling %}
        {{ wall }}
        {%- if bound.kind != "instant" and (zone, day_zone) != ("UTC", "UTC") %} - CASE
            {% if spelling.form == "epoch" %}
            WHEN {{ bound.stage("number") }} IS NOT NULL THEN 0
            {% endif %}
            {% if bound.kind == "text" %}
            WHEN {% if spelling.form == "format" and spelling.is_zoned %}TRUE{% else %}{{ engine.names_zone(bound.raw) }}{% endif %} THEN 0
            {% endif %}
            WHEN {{ zone != day_zone }} AND {{ read.is_day(bound) }} THEN {{ offset(wall, day_zone) }}
            ELSE {{ offset(wall, zone) }}
        END{% endif %} AS {{ bound.column }}
        {%- endfor %}

    FROM parsed
)
