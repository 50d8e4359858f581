-- A run's budgets and goals, with those that need attention first.
SELECT *
FROM (
    SELECT
        delivery_rows.*,
        count(*) OVER () AS all_rows,
        coalesce(served_until <= {{ now }}, FALSE)
            AND kind = min(kind) OVER (PARTITION BY campaign) AS stopped
    FROM {{ schema }}.delivery_rows
    WHERE run_id = {{ run_id }}
) AS judged
ORDER BY stopped DESC, state <> 'short', state = 'ended', campaign, kind
LIMIT {{ most }}
