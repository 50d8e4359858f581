-- One row per period from `first` to before `stop`, given slot and listed arm.
-- A slot's unlisted arms are one row, whose place is -1.
WITH last_runs AS (
    SELECT period, max(run_id) AS run_id
    FROM {{ schema }}.in_force
    WHERE period >= {{ first }}
    GROUP BY period
),
sides AS (
    SELECT
        period, slot, arm, views, clicks, CAST(NULL AS DOUBLE PRECISION) AS planned,
        CAST(NULL AS DOUBLE PRECISION) AS served, CAST(NULL AS DOUBLE PRECISION) AS estimate
    FROM {{ schema }}.cells
    WHERE slot IN ({{ slots }}) AND period >= {{ first }} AND period < {{ stop }}
    UNION ALL
    SELECT period, slot, arm, 0, 0, planned_share, views / nullif(all_views, 0), NULL
    FROM {{ schema }}.plan_cells
    WHERE slot IN ({{ slots }}) AND period >= {{ first }} AND position = 1
        AND planned_share IS NOT NULL
    UNION ALL
    SELECT period, slot, arm, 0, 0, NULL, NULL, mean
    FROM last_runs
    JOIN {{ schema }}.posterior_rows USING (run_id)
    WHERE slot IN ({{ slots }}) AND live AND run_id >= (SELECT min(run_id) FROM last_runs)
)
SELECT
    slot, coalesce(place, -1) AS place, period,
    CAST(sum(views) AS DOUBLE PRECISION) AS views, sum(clicks) AS clicks,
    sum(planned) AS planned, sum(served) AS served, avg(estimate) AS estimate
FROM sides
LEFT JOIN ({{ listed }}) AS listed USING (slot, arm)
GROUP BY 1, 2, 3
