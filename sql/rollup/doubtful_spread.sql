-- At most one tally whose spread cannot be trusted.
SELECT slot, arm, spread, clicks / greatest(views, 1) AS mean
FROM ({{ tallies }}) AS tallies
WHERE problem IS NULL AND views > 1 AND (
    {% if needs_spread %}
    spread IS NULL OR
    {% endif %}
    {% if from_sums %}
    -- Rounded sums may fall a little short of the least possible sum of squares.
    spread < -1e-2 * clicks * clicks / views - 1e-2
    -- Under four digits are left, and the mean is too large for equal rewards to explain it.
    OR (spread < 1e-12 * clicks * clicks / views AND abs(clicks / views) > 1e6)
    {% else %}
    FALSE
    {% endif %}
)
LIMIT 1
