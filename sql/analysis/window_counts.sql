-- Each arm's counts in some slots, in each of some spans of periods.
SELECT
    first, stop, slot, arm,
    CAST(sum(views) AS DOUBLE PRECISION) AS views, sum(clicks) AS clicks
FROM (VALUES {% for span in spans %}({{ span }}){% if not loop.last %}, {% endif %}{% endfor %})
    AS spans (first, stop)
JOIN {{ schema }}.cells ON period >= first AND period < stop
WHERE slot IN ({{ slots }}) AND period >= {{ spans | map("first") | min }}
GROUP BY first, stop, slot, arm
