-- A rollback reads an earlier run's limits from its allocation.
UPDATE allocation_rows
SET min_share = belief.min_share, max_share = belief.max_share
FROM posterior_rows AS belief
WHERE (belief.min_share IS NOT NULL OR belief.max_share IS NOT NULL)
    AND belief.run_id = allocation_rows.run_id
    AND belief.slot = allocation_rows.slot
    AND belief.arm = allocation_rows.arm;

-- The next run publishes the other new columns, even if no period has closed.
UPDATE runs SET settings_digest = NULL WHERE run_id = (SELECT live_run FROM state);
