-- One row per cell of the newest closed periods, in the slots with the most views or in one slot.
WITH recent AS (
    SELECT *
    FROM {{ schema }}.cells
    WHERE period BETWEEN {{ first }} AND {{ last }}
        {% if slot is not none %}AND slot = {{ slot }}{% endif %}

)
SELECT *
FROM recent
WHERE slot IN (
    SELECT slot FROM recent GROUP BY slot ORDER BY sum(views) DESC, slot LIMIT {{ most }}
)
