-- One row: the span of the periods that history covers and `daily_sums` does not.
SELECT min(period) AS first, max(period) + 1 AS stop
FROM {{ schema }}.in_force
WHERE NOT EXISTS (SELECT 1 FROM (
        SELECT max(seen_until) AS kept_until FROM {{ schema }}.daily_sums
    ) AS kept WHERE kept_until > period_start)
    {% if last_run is not none %}AND run_id <= {{ last_run }}{% endif %}
    {% if start %} AND period_start >= {{ start }}{% endif %}
    {% if until %} AND period_end <= {{ until }}{% endif %}
