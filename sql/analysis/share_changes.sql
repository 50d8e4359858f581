-- Every share of two runs, largest changes first. A row that one of them lacks counts as 0 there.
SELECT slot, position, arm, share_before, share, share - share_before AS change
FROM (
    SELECT
        slot, position, arm,
        sum(CASE WHEN run_id = {{ earlier }} THEN share ELSE 0 END) AS share_before,
        sum(CASE WHEN run_id = {{ later }} THEN share ELSE 0 END) AS share
    FROM {{ schema }}.allocation_rows
    WHERE run_id IN ({{ earlier }}, {{ later }})
    GROUP BY slot, position, arm
) AS shares
ORDER BY abs(share - share_before) DESC, slot, position, arm
