-- The published runs whose history is past its age or its size. The newest are counted first.
SELECT run_id
FROM (
    SELECT run_id, published_at, sum(history_rows) OVER (ORDER BY run_id DESC) AS rows_so_far
    FROM {{ schema }}.runs
    WHERE history_rows > 0
) AS kept
WHERE (published_at < {{ cutoff }} OR rows_so_far > {{ max_rows }})
    AND run_id NOT IN ({{ protected }})
ORDER BY run_id
