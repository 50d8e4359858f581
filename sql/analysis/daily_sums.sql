-- One row per slot, day, basis and measure, over the periods from `first` to before `stop`: the sums
-- that lift needs. The basis is 'shares' or 'holdout'.
WITH clocks AS (
    SELECT * FROM {{ schema }}.in_force WHERE period >= {{ first }} AND period < {{ stop }}
),

-- Published before the period's clicks, so it can steady an estimate and cannot bias it.
beliefs AS (
    SELECT
        period, slot, arm, bool_or(live) AS live, sum(fraction * mean) / sum(fraction) AS mean,
        sum(fraction * bid) / sum(CASE WHEN bid IS NOT NULL THEN fraction END) AS bid
    FROM clocks
    JOIN {{ schema }}.posterior_rows USING (run_id)
    GROUP BY period, slot, arm
),

timeline AS (
    SELECT
        period, period_start, period_end, views, holdout_views,
        CAST(floor(period / {{ periods_a_day | float }}) AS BIGINT) AS day,
        coalesce(
            sum(clicks) OVER earlier / nullif(sum(views) OVER earlier, 0),
            clicks / greatest(views, 1)
        ) AS earlier_mean
    FROM {{ schema }}.periods
    WINDOW earlier AS (ORDER BY period ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
),

measures AS (
    SELECT period, 'reward' AS measure FROM timeline
    {% if has_early_clicks %}
    UNION ALL SELECT period, 'clicks' FROM timeline
    {% endif %}
    {% if has_list %}
    UNION ALL SELECT DISTINCT period, 'bid' FROM beliefs WHERE bid IS NOT NULL
    {% endif %}
),

{% include "analysis/by_shares.sql" %}
{% if has_holdout %},

{% include "analysis/by_holdout.sql" %}
{% endif %}

{% for basis, sums in sums_by_basis.items() if has_holdout or basis == "shares" %}
{% if not loop.first %}UNION ALL{% endif %}

SELECT
    day, slot, {{ basis }} AS basis, measure,
    max(period_end) AS seen_until,
    min(period_start) FILTER (WHERE served) AS first_start,
    max(period_end) FILTER (WHERE served) AS last_end,
    count(*) FILTER (WHERE served) AS periods,
    sum(CASE WHEN served THEN 0 ELSE summed.views END) AS off_plan_views
    {% for column in served_sums %}
    , {% if column in sums %}sum(CASE WHEN served THEN summed.{{ column | identifier }} ELSE 0 END){% else %}{{ 0.0 }}{% endif %} AS {{ column | identifier }}
    {% endfor %}
FROM {{ ("by_" ~ basis) | identifier }} AS summed
JOIN timeline USING (period)
GROUP BY day, slot, measure
{% endfor %}
