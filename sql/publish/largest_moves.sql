-- The arms whose share of the top position moved most. An arm that came or went counts from 0.
SELECT slot, arm, before, after
FROM (
    SELECT
        slot,
        arm,
        sum(CASE WHEN run_id = {{ earlier }} THEN share ELSE 0 END) AS before,
        sum(CASE WHEN run_id = {{ later }} THEN share ELSE 0 END) AS after
    FROM {{ schema }}.allocation_rows
    WHERE run_id IN ({{ earlier }}, {{ later }}) AND position = 1
    GROUP BY slot, arm
) AS shares
WHERE abs(after - before) >= 0.0005
ORDER BY abs(after - before) DESC, slot, arm
LIMIT {{ most }}
