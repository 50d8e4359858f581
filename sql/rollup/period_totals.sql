-- One row per period in the spans that has counts.
SELECT period, CAST(sum(views) AS BIGINT) AS views, sum(clicks) AS clicks,
    sum(outcomes) AS outcomes, sum(early_clicks) AS early_clicks,
    CAST(sum(views) FILTER (WHERE holdout) AS BIGINT) AS holdout_views
FROM {{ schema }}.cells
WHERE {% for first, last in spans %}period BETWEEN {{ first }} AND {{ last }}{% if not loop.last %} OR {% endif %}{% endfor %}

GROUP BY period
