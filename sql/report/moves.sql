-- One row per publication since `since` that moved a share of a given slot's top position by
-- `least` or more, naming the arm that moved most. Each slot keeps its `most` largest.
WITH published AS (
    SELECT
        run_id, lag(run_id) OVER (ORDER BY run_id) AS earlier,
        max(as_of) OVER (ORDER BY run_id) AS as_of  -- a rollback's own is in the past
    FROM {{ schema }}.runs
    WHERE status = 'published' AND history_rows > 0
),
steps AS (SELECT * FROM published WHERE as_of >= {{ since }} AND earlier IS NOT NULL),
shares AS (
    SELECT run_id, slot, arm, share
    FROM {{ schema }}.allocation_rows
    WHERE slot IN ({{ slots }}) AND position = 1 AND run_id >= (SELECT min(earlier) FROM steps)
),
sides AS (
    SELECT run_id, slot, arm, 0 AS share_before, share FROM shares
    UNION ALL
    SELECT steps.run_id, slot, arm, share, 0 FROM shares JOIN steps ON shares.run_id = steps.earlier
),
changes AS (
    SELECT
        run_id, slot, arm, sum(share_before) AS share_before, sum(share) AS share,
        sum(sum(share_before)) OVER (PARTITION BY run_id, slot) > 0 AS slot_was_served
    FROM sides
    GROUP BY run_id, slot, arm
),
largest AS (
    SELECT DISTINCT ON (run_id, slot) run_id, as_of, slot, arm, share_before, share
    FROM changes
    JOIN steps USING (run_id)
    WHERE arm IS NOT NULL AND slot_was_served AND abs(share - share_before) >= {{ least }}
    -- Where one arm's fall is another's rise, name the fall.
    ORDER BY run_id, slot, abs(share - share_before - 1e-6) DESC, arm
),
ranked AS (
    SELECT
        *, count(*) OVER (PARTITION BY slot) AS all_moves,
        row_number() OVER (
            PARTITION BY slot ORDER BY abs(share - share_before) DESC, run_id DESC
        ) AS place
    FROM largest
)
SELECT * FROM ranked WHERE place <= {{ most }} ORDER BY slot, run_id
