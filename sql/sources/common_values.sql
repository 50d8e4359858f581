-- One row for each of the commonest values of a column, among its first rows.
SELECT value
FROM (SELECT CAST({{ reading.value }} AS VARCHAR) AS value FROM {{ relation }} LIMIT {{ rows }}) AS first_rows
WHERE value IS NOT NULL
GROUP BY value
ORDER BY count(*) DESC
LIMIT 100
