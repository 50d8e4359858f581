-- One row: all that was used and rejected in the finished periods, and in rows with no time.
WITH read AS (
    SELECT coalesce(sum(rows_read), 0) AS rows_read, max(period) AS newest_period
    FROM {{ schema }}.parts
    WHERE coalesce(period < {{ before }}, TRUE)
),

used AS (
    SELECT coalesce(sum(views), 0) AS views FROM {{ schema }}.periods WHERE period < {{ before }}
),

rejected AS (
    SELECT
        coalesce(sum(rows_rejected), 0) AS rows_rejected,
        coalesce(sum(views), 0) AS rejected_views,
        coalesce(sum(rows_without_views), 0) AS unsized_rows,
        coalesce(sum(CASE WHEN period > {{ last_checked }} THEN views END), 0) AS newer_views,
        coalesce(sum(CASE WHEN period > {{ last_checked }} THEN rows_without_views END), 0) AS newer_unsized
    FROM {{ schema }}.rejections
    WHERE coalesce(period < {{ before }}, TRUE)
)

SELECT * FROM read, used, rejected
