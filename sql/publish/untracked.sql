-- The slots whose shares a run keeps as they were, each with the arms whose clicks have stopped.
SELECT
    slot,
    count(*) OVER () AS slots,
    count(*) AS arms,
    count(CASE WHEN set_aside = 'silent' THEN 1 END) AS silent_arms,
    min(CASE WHEN set_aside = 'silent' THEN arm END) AS arm
FROM {{ schema }}.posterior_rows
WHERE run_id = {{ run_id }} AND live
GROUP BY slot
HAVING bool_or(set_aside = 'silent')
ORDER BY slot
LIMIT {{ most }}
