-- One row per cell of the sample, or of `query`, from the period `first` on. Slots and arms are
-- numbered in the order of their names, and rows are sorted, so that every engine gives the same.
SELECT
    period,
    dense_rank() OVER (ORDER BY slot) - 1 AS slot,
    dense_rank() OVER (ORDER BY arm) - 1 AS arm,
    position,
    repeat,
    CAST(sum(views) AS DOUBLE PRECISION) AS views,
    sum(clicks) AS clicks,
    sum(spread) AS spread
FROM {% if query %}({{ query }}) AS cells{% else %}{{ schema }}.sampled_cells{% endif %}

WHERE period >= {{ first }}
GROUP BY period, slot, arm, position, repeat
ORDER BY 1, 2, 3, 4, 5
