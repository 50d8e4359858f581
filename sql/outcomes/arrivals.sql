-- The new rows, by file and reason for rejection.
SELECT
    file,
    split_part(problem, ': ', 1) AS reason,
    bool_or(is_fault) AS is_fault,
    CAST(sum(copies) AS BIGINT) AS row_count,
    min(problem) AS example,
    min(period) AS first,
    max(period) AS last
FROM arrived
WHERE is_new
GROUP BY 1, 2
