-- One row per period: enough to tell that rows have come or gone, at a sixth of a checksum's cost.
-- Finding each row's problem takes longer than the rest, so it is done only where there were some.
{% for period, events in periods.items() %}
{% set usable %}{% if period in with_rejections %} FILTER (WHERE problem IS NULL){% endif %}{% endset %}
SELECT
    {{ period }} AS period,
    count(*) AS row_count,
    CAST(coalesce(sum(views){{ usable }}, 0) AS DOUBLE PRECISION) AS views,
    coalesce(sum(clicks){{ usable }}, 0) AS clicks
FROM (
{{ events }}
) AS events
{% if not loop.last %}
UNION ALL
{% endif %}
{% endfor %}
