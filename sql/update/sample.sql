-- The cells to learn from: those of the slots with the most views, or of one slot. Rows are sorted,
-- so that every engine gives the same.
WITH chosen AS MATERIALIZED (  -- or PostgreSQL may work it out again for every row
    SELECT slot
    FROM {{ schema }}.cells
    WHERE period BETWEEN {{ first }} AND {{ last }}
        {% if slot is not none %}AND slot = {{ slot }}{% endif %}

    GROUP BY slot
    ORDER BY sum(views) DESC, slot
    LIMIT {{ most }}
)

SELECT period, slot, arm, position, repeat, views, clicks, spread
FROM {{ schema }}.cells
WHERE period BETWEEN {{ first }} AND {{ last }} AND slot IN (SELECT slot FROM chosen)
ORDER BY 1, 2, 3, 4, 5
