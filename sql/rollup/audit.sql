-- One row per recounted period. An arm that loses more than a sliver is judged
-- over all the periods that fall, so that a few views scattered over small cells pass.
{% import "rollup/macros.sql" as rollup with context %}
WITH by_period AS (
    SELECT
        period,
        sum(old_views) AS old_views,
        sum(new_views) AS new_views,
        sum(old_clicks) AS old_clicks,
        sum(new_clicks) AS new_clicks,
        bool_or(new_views < old_views) AS falls,
        bool_or({{ rollup.differs() }}) AS changes
    FROM recounted
    GROUP BY period
),

by_arm AS (
    SELECT
        period,
        sum(old_views - new_views) > {{ sliver }} * sum(old_views) AS falls_here,
        sum(sum(old_views - new_views)) OVER arms AS lost,
        sum(sum(old_views)) OVER arms AS counted
    FROM recounted
    WHERE period IN (SELECT period FROM by_period WHERE falls)
    GROUP BY period, slot, arm
    WINDOW arms AS (PARTITION BY slot, arm)
)

SELECT
    period,
    changes,
    falls,
    CAST(old_views AS BIGINT) AS old_views,
    CAST(new_views AS BIGINT) AS new_views,
    old_clicks,
    new_clicks,
    period IN (
        SELECT period FROM by_arm
        WHERE falls_here AND lost > greatest({{ sliver }} * counted, {{ few_views }})
    ) AS an_arm_falls
FROM by_period
