-- At most one row: a slot and arm whose rows disagree.
SELECT max(file_number) AS file_number, slot, arm
FROM listed_arms
GROUP BY slot, arm
HAVING count(DISTINCT (active, starts_at, ends_at, bid, min_share, max_share)) > 1
ORDER BY slot, arm
LIMIT 1
