-- Adds each campaign's spend and views in the periods from `first` to before `stop`.
{% include "storage/hash_joins.sql" %}
INSERT INTO {{ schema }}.charges (period_start, campaign, spend, views)
SELECT {{ engine.epoch("period_start" | identifier, "instant") }}, campaign, spend, sums.views
FROM (
    SELECT period, campaign, sum(bid * clicks) AS spend, sum(views) AS views
    FROM {{ schema }}.cells
    JOIN tariffs USING ({% if by_slot %}slot, {% endif %}arm)
    WHERE period >= {{ first }} AND period < {{ stop }}
    GROUP BY period, campaign
) AS sums
JOIN {{ schema }}.periods USING (period)
