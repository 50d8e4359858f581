-- No rows: only the columns' names and types.
SELECT {% if values %}{{ values }}{% else %}*{% endif %} FROM {{ relation }} LIMIT 0
