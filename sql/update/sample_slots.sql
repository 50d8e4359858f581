-- One row for each of the slots with the most views in the periods from `first` to `last`.
INSERT INTO {{ schema }}.sampled_slots
SELECT slot
FROM {{ schema }}.cells
WHERE period BETWEEN {{ first }} AND {{ last }}
GROUP BY slot
ORDER BY sum(views) DESC, slot
LIMIT {{ most }}
