-- The evidence that these arms had when they left the hourly work, in each slot.
SELECT DISTINCT ON (slot, arm) slot, arm, period, alpha, gamma, effective_gamma, spread, age
FROM {{ schema }}.dormant
WHERE arm IN ({{ arms }})
ORDER BY slot, arm, left_before DESC
