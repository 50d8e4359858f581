DELETE FROM {{ table }}
WHERE period BETWEEN {{ periods | min }} AND {{ periods | max }} AND period IN ({{ periods }})
