-- One row for each of the slots with the most recent traffic, with the totals over all slots.
SELECT slot, count(*) OVER () AS slots, CAST(sum(count(*)) OVER () AS BIGINT) AS pairs
FROM {{ schema }}.posterior
GROUP BY slot
ORDER BY sum(gamma) DESC, slot
LIMIT {{ most }}
