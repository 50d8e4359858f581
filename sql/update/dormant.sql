-- The evidence that these arms had when they left the hourly work, in each slot.
SELECT DISTINCT ON (slot, arm)
    slot, arm, period, alpha, gamma, effective_gamma, spread, age,
    coalesce(outcomes, 0) AS outcomes,
    coalesce(capped_alpha, 0) AS capped_alpha,
    coalesce(log_values, 0) AS log_values
FROM {{ schema }}.dormant
WHERE arm IN ({{ arms }})
ORDER BY slot, arm, left_before DESC
