{% from "sources/values.sql" import is_blank, is_missing, is_rounded, quoted, starts_with_total %}
{% macro wrong(name, advice) %}
{{ "has " ~ name ~ ' "' }} || {{ quoted(fields[name]) }} || {{ '". ' ~ advice }}
{% endmacro %}
-- One row per row of the [arms] list. `problem` ends the sentence "Row N of the list ...".
SELECT
    file_number,
    nullif(CAST(slot AS VARCHAR), '') AS slot,
    CAST(arm AS VARCHAR) AS arm,
    coalesce(active <> 0, TRUE) AS active,
    {% for reading in (fields.starts_at, fields.ends_at) %}
    {% if reading.kind in ("date", "wall", "instant") %}
    -- DuckDB has no epoch for infinity.
    coalesce({{ reading.column() }}, CASE {{ reading.column("raw") }} > DATE '1970-01-01'
        WHEN TRUE THEN {{ 1e12 }} WHEN FALSE THEN 0 END) AS
    {% endif %}
    {{ reading.column() }},
    {% endfor %}
    {% for name in ("bid", "min_share", "max_share") %}
    CAST({{ name | identifier }} AS DOUBLE PRECISION) AS {{ name | identifier }},
    {% endfor %}
    CASE
        WHEN fault LIKE 'too many%' THEN 'has more cells than the header. Quote values that hold a separator'
        WHEN {{ is_missing(fields.arm) }} THEN 'has no arm. Name one, or remove the row'
        {% if fields.slot.is_cell %}
        WHEN slot IS NULL AND NOT {{ is_blank(fields.slot) }}
            THEN {{ wrong("slot", "Name a slot, or leave it empty for every slot") }}
        {% endif %}
        {% for name in ("slot", "arm") %}
        {% if dialect == "duckdb" %}
        WHEN contains(CAST({{ name | identifier }} AS VARCHAR), chr(0))
            THEN {{ wrong(name, "Remove the NUL character in it") }}
        {% endif %}
        WHEN {{ is_rounded(fields[name]) }}
            THEN {{ wrong(name, "It has lost digits: save the column as text") }}
        WHEN length(CAST({{ name | identifier }} AS VARCHAR)) > {{ limits.MAX_ID_LENGTH }}
            THEN {{ wrong(name, "Shorten it to " ~ limits.MAX_ID_LENGTH ~ " characters") }}
        {% endfor %}
        WHEN NOT coalesce(active IN (0, 1), {{ is_blank(fields.active) }})
            THEN {{ wrong("active", "Write true or false") }}
        {% for name in ("starts_at", "ends_at") if fields[name].kind not in ("date", "wall", "instant") %}
        WHEN {{ name | identifier }} IS NULL AND NOT {{ is_blank(fields[name]) }}
            THEN {{ wrong(name, "Write it like 2027-01-31 or 2027-01-31 15:00, or set arms.date_order") }}
        {% endfor %}
        WHEN ends_at < starts_at THEN 'ends before it starts. Correct starts_at or ends_at'
        WHEN NOT coalesce(bid >= 0 AND bid < {{ 1e15 }}, {{ is_blank(fields.bid) }})
            THEN {{ wrong("bid", "Write a number that is not negative, like 1.5") }}
        {% for name in ("min_share", "max_share") %}
        WHEN NOT coalesce({{ name | identifier }} >= 0 AND {{ name | identifier }} <= 1, {{ is_blank(fields[name]) }})
            THEN {{ wrong(name, "Write a share from 0 to 1, like 0.1 or 10%") }}
        {% endfor %}
        WHEN min_share > max_share THEN 'has a min_share above its max_share. Correct one of them'
    END AS problem
FROM (
{{ relation }}
) AS typed
{% if form == "csv" %}
-- Empty lines, comments and a Total line name no arm.
WHERE CASE
    WHEN is_lone_cell AND prefix(first_cell, '# ') THEN FALSE
    WHEN arm IS NOT NULL THEN TRUE
    ELSE NOT coalesce({{ starts_with_total("first_cell" | identifier) }}, FALSE)
        AND NOT (TRUE {% for reading in fields.values() %}AND {{ is_blank(reading) }} {% endfor %})
END
{% endif %}
