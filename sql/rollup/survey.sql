-- One row per file and tick, and with `reasons` per reason for rejection: enough to tell what
-- has changed. Without them PostgreSQL expects few groups, and so works in parallel.
SELECT
    file_number,
    tick,
    {% if reasons %}
    split_part(problem, ': ', 1) AS reason,
    CAST(sum(CASE WHEN views > 0 THEN views ELSE 0 END) AS DOUBLE PRECISION) AS views,
    sum(clicks) AS clicks,
    CAST(sum(CASE WHEN views >= 0 THEN 0 ELSE row_count END) AS BIGINT) AS rows_without_views,
    min(CASE WHEN problem IS NOT NULL THEN
        problem || ', slot ' || coalesce(substr(slot, 1, 40), '(none)')
            || ', arm ' || coalesce(substr(arm, 1, 40), '(none)')
    END) AS example,
    {% else %}
    CAST(NULL AS VARCHAR) AS reason,
    {% endif %}
    CAST(sum(row_count) AS BIGINT) AS row_count,
    CAST(sum(CAST(checksum AS INTEGER)) % {{ modulus }} AS BIGINT) AS checksum,
    min(first_event) AS first_event,
    max(last_event) AS last_event
FROM (
{{ tallies }}
) AS tallies
GROUP BY 1, 2{% if reasons %}, 3{% endif %}

