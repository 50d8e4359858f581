-- One row: all that was used and rejected in the finished periods, and in rows with no time.
SELECT
    (SELECT coalesce(sum(views), 0) FROM {{ schema }}.periods WHERE period < {{ before }}) AS views,
    (SELECT coalesce(sum(rows_read), 0) FROM {{ schema }}.parts WHERE coalesce(period < {{ before }}, TRUE)) AS rows_read,
    coalesce(sum(rows_rejected), 0) AS rows_rejected,
    coalesce(sum(views), 0) AS rejected_views,
    coalesce(sum(rows_without_views), 0) AS unsized_rows
FROM {{ schema }}.rejections
WHERE coalesce(period < {{ before }}, TRUE)
