-- Adds each slot's views in these periods.
INSERT INTO {{ schema }}.traffic (period, slot, views, unfilled)
SELECT period, slot, sum(views), 0
FROM {{ schema }}.cells
WHERE period IN ({{ periods }})
GROUP BY period, slot
