{% from "sources/values.sql" import value_of %}
-- The first few values of one field, as text.
SELECT CAST(value AS VARCHAR) AS value
FROM (SELECT {{ value_of(reading) }} AS value FROM {{ relation }}) AS mapped
WHERE value IS NOT NULL
LIMIT {{ rows }}
