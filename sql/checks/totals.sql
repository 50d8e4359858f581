-- One row: all that was used and rejected in the finished periods, and in rows with no time.
-- A period is intact until some of its events are purged.
WITH by_period AS (
    SELECT period, sum(CASE WHEN repeated THEN 0 ELSE rows_read END) AS rows_read, bool_or(purged) AS purged
    FROM {{ schema }}.parts
    WHERE coalesce(period < {{ before }}, TRUE)
    GROUP BY period
),

used AS (
    SELECT
        max(period) AS newest_period,
        coalesce(sum(views), 0) AS views,
        coalesce(sum(CASE WHEN NOT purged THEN views END), 0) AS intact_views,
        coalesce(sum(CASE WHEN NOT purged THEN rows_read END), 0) AS intact_rows
    FROM by_period
    LEFT JOIN {{ schema }}.periods USING (period)
),

rejected AS (
    SELECT
        coalesce(sum(rows_rejected), 0) AS rows_rejected,
        coalesce(sum(views), 0) AS rejected_views,
        coalesce(sum(rows_without_views), 0) AS unsized_rows,
        coalesce(sum(CASE WHEN period > {{ last_checked }} THEN views END), 0) AS newer_views,
        coalesce(sum(CASE WHEN period > {{ last_checked }} THEN rows_without_views END), 0) AS newer_unsized
    FROM {{ schema }}.rejections
    WHERE coalesce(period < {{ before }}, TRUE) AND NOT EXISTS (
        SELECT 1 FROM {{ schema }}.parts
        WHERE repeated AND parts.file = rejections.file AND parts.period = rejections.period
    )
)

SELECT * FROM used, rejected
