-- One row per slot, day, basis and measure.
SELECT
    day, slot, basis, measure, max(seen_until) AS seen_until,
    min(first_start) AS first_start, max(last_end) AS last_end
    {% for column in sums %}
    , sum({{ column | identifier }}) AS {{ column | identifier }}
    {% endfor %}
FROM pieces
GROUP BY day, slot, basis, measure
