-- One row per slot.
CREATE VIEW leaders AS
WITH best AS (
    SELECT DISTINCT ON (slot) run_id, slot, arm, prob_best, mean, mean_low, mean_high, as_of
    FROM posterior
    WHERE live
    ORDER BY slot, prob_best DESC, mean DESC, arm
)
SELECT
    best.slot, best.arm, best.prob_best, allocation.share,
    best.mean, best.mean_low, best.mean_high, best.as_of
FROM best
JOIN allocation ON allocation.slot = best.slot AND allocation.arm = best.arm
WHERE allocation.position = 1;

-- One row per slot, position and arm whose share differs from the publication before.
CREATE VIEW movers AS
WITH sides AS (
    SELECT slot, position, arm, 0 AS share_before, share
    FROM allocation
    UNION ALL
    SELECT slot, position, arm, share, 0
    FROM allocation_rows
    WHERE run_id = (
        SELECT max(run_id) FROM runs
        WHERE status = 'published' AND history_rows > 0 AND run_id < (SELECT live_run FROM state)
    )
)
SELECT
    slot, position, arm, sum(share_before) AS share_before, sum(share) AS share,
    sum(share) - sum(share_before) AS change
FROM sides
GROUP BY slot, position, arm
HAVING sum(share) <> sum(share_before);

-- One row per publication, slot and arm.
CREATE VIEW arm_history AS
SELECT
    belief.run_id, belief.as_of, belief.published_at, belief.slot, belief.arm,
    belief.alpha, belief.gamma, belief.mean, belief.mean_low, belief.mean_high, belief.prob_best,
    coalesce(plan.share, 0) AS share
FROM posterior_history AS belief
LEFT JOIN allocation_rows AS plan
    ON plan.run_id = belief.run_id AND plan.slot = belief.slot AND plan.arm = belief.arm
    AND plan.position = 1;
