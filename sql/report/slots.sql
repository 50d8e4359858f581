-- One row per slot, largest first: its counts in the periods from `first` to before `stop`, and its leader.
WITH slots AS (
    SELECT slot, count(*) AS arms, sum(gamma) AS gamma
    FROM {{ schema }}.posterior
    {% if only %} WHERE slot IN ({{ only }}){% endif %}

    GROUP BY slot
),
counted AS (
    SELECT slot, sum(views) AS views, sum(clicks) AS clicks, sum(outcomes) AS outcomes
    FROM {{ schema }}.cells
    WHERE period >= {{ first }} AND period < {{ stop }}
    GROUP BY slot
),
worths AS (SELECT slot, arm, abs(coalesce(bid, 1) * mean) AS worth FROM {{ schema }}.posterior)
SELECT
    slot, arms, CAST(coalesce(views, 0) AS BIGINT) AS views, coalesce(clicks, 0) AS clicks,
    coalesce(outcomes, 0) AS outcomes,
    leaders.arm AS leader, leaders.prob_best, leaders.decided,
    CASE WHEN worth > 0 THEN leaders.expected_loss / worth END AS expected_loss
FROM slots
LEFT JOIN counted USING (slot)
LEFT JOIN {{ schema }}.leaders USING (slot)
LEFT JOIN worths USING (slot, arm)
ORDER BY coalesce(views, 0) DESC, gamma DESC, slot
