-- The slots in which these runs did not turn every request into views: the part that they filled,
-- and until when. After that an arm has ended, and none of the others may take all that it left.
SELECT run_id, slot, filled, CASE WHEN open_arms < {{ positions }} THEN first_end END AS ends_at
FROM (
    SELECT
        run_id,
        slot,
        sum(CASE WHEN arm IS NOT NULL THEN share ELSE 0 END) / {{ positions }} AS filled,
        min(CASE WHEN share > 0 THEN ends_at END) AS first_end,
        count(CASE WHEN position = 1 AND ends_at IS NULL AND max_share IS NULL THEN arm END) AS open_arms
    FROM {{ schema }}.allocation_rows
    WHERE run_id IN ({{ run_ids }})
    GROUP BY run_id, slot
) AS slots
WHERE filled < 0.999999 OR (open_arms < {{ positions }} AND first_end < {{ before }})
