-- The distinct rows of [outcomes] or [clicks]. A row that names no view is no fault: most sites
-- have orders that no ad led to.
{% import "rollup/macros.sql" as rollup with context %}
{% macro text(column, is_mapped) %}CAST({{ (column if is_mapped else "NULL") | safe }} AS VARCHAR){% endmacro %}
SELECT
    file_number,
    seconds,
    nullif({{ text("id", rows.id) }}, '') AS id,
    {{ text("impression", rows.impression) }} AS impression,
    {{ rollup.key_text("slot", slot_parts) if slot_parts or rows.viewed_at else text("", none) }} AS slot,
    {{ rollup.key_text("arm", arm_parts) if arm_parts else text("", none) }} AS arm,
    CAST({{ ("viewed_at" if rows.viewed_at else "NULL") | safe }} AS DOUBLE PRECISION) AS viewed_at,
    clicks AS reward,
    problem,
    coalesce(views > 0 AND problem NOT IN ({{ no_view }}), FALSE) AS is_fault,
    count(*) AS copies
FROM (
{{ events }}
) AS events
GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10
