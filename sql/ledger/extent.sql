-- One row: what the ledger covers.
SELECT
    coalesce(sum(rows_read), 0) AS rows_read,
    min(first_event) AS first_event,
    count(CASE WHEN purged THEN 1 END) AS purged_parts
FROM {{ schema }}.parts
