-- One row per arm of the given slots in a run, with its share of the top position. Leaders first.
SELECT belief.*, coalesce(plan.share, 0) AS share
FROM {{ schema }}.posterior_history AS belief
LEFT JOIN {{ schema }}.allocation_rows AS plan
    ON plan.run_id = belief.run_id AND plan.slot = belief.slot AND plan.arm = belief.arm
    AND plan.position = 1
WHERE belief.run_id = {{ run_id }} AND belief.slot IN ({{ slots }})
ORDER BY belief.slot, belief.live DESC, belief.prob_best DESC, belief.mean DESC, belief.arm
