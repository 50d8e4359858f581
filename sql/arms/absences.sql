-- One row per slot and arm that has missed a period in which its slot had traffic: how many it
-- has missed since its last view, and how many views its share should have brought it meanwhile.
{% include "storage/hash_joins.sql" %}
CREATE TABLE {{ schema }}.next_absences AS
WITH unseen AS (
    SELECT slot, arm, coalesce(last_period, {{ never }}) AS last_period
    FROM {{ schema }}.evidence
    WHERE coalesce(last_period, {{ never }}) < {{ closed_before - 1 }}
),

traffic AS (
    SELECT slot, period, sum(views) AS views
    FROM {{ schema }}.cells
    WHERE period >= {{ first }} AND period < {{ closed_before }} AND views > 0
        AND slot IN (SELECT slot FROM unseen)
    GROUP BY slot, period
),

-- For each period with traffic: the one before it, and the totals from it on.
onward AS (
    SELECT
        slot,
        period,
        lead(period) OVER newest_first AS previous,
        max(period) OVER newest_first AS newest,
        count(*) OVER newest_first AS periods,
        sum(views) OVER newest_first AS views,
        sum(views) OVER (PARTITION BY slot) AS all_views
    FROM traffic
    WINDOW newest_first AS (PARTITION BY slot ORDER BY period DESC)
),

planned AS (
    SELECT slot, arm, avg(share) AS share
    FROM {{ schema }}.allocation_rows
    WHERE run_id = {{ live_run }} AND (slot, arm) IN (SELECT slot, arm FROM unseen)
    GROUP BY slot, arm
),

-- Logs from before the first publication have no plan, so there an arm's share is what it had.
past AS (
    SELECT slot, arm, CAST(sum(views) AS DOUBLE PRECISION) AS views
    FROM {{ schema }}.cells
    WHERE {{ first == never + 1 }} AND period < {{ closed_before }}
        AND (slot, arm) IN (SELECT slot, arm FROM unseen)
    GROUP BY slot, arm
),

sizes AS (
    SELECT slot, count(*) AS arms FROM {{ schema }}.evidence GROUP BY slot
),

totals AS (
    SELECT
        unseen.slot,
        unseen.arm,
        unseen.last_period,
        coalesce(earlier.first_missed, onward.period) AS first_missed,
        coalesce(earlier.missed_periods, 0) + coalesce(onward.periods, 0) AS missed_periods,
        coalesce(earlier.owed_views, 0) + coalesce(onward.views, 0) * coalesce(
            planned.share,
            past.views / nullif(onward.all_views - onward.views, 0),
            {{ 1.0 }} / sizes.arms
        ) AS owed_views,
        coalesce(earlier.retired, FALSE) AS retired,
        onward.newest
    FROM unseen
    JOIN sizes ON sizes.slot = unseen.slot
    LEFT JOIN onward ON onward.slot = unseen.slot
        AND coalesce(onward.previous, {{ first - 1 }}) = greatest(unseen.last_period, {{ first - 1 }})
    LEFT JOIN planned ON planned.slot = unseen.slot AND planned.arm = unseen.arm
    LEFT JOIN past ON past.slot = unseen.slot AND past.arm = unseen.arm
    LEFT JOIN {{ schema }}.absences AS earlier ON earlier.slot = unseen.slot
        AND earlier.arm = unseen.arm AND earlier.last_period = unseen.last_period
)

SELECT
    slot, arm, last_period, first_missed, missed_periods, owed_views,
    retired OR coalesce(
        newest - first_missed + 1 >= {{ absent_for }}
        AND missed_periods >= {{ missed_periods }}
        AND owed_views >= {{ owed_views }},
        FALSE
    ) AS retired
FROM totals
WHERE missed_periods > 0
