-- The first few rows, as text.
SELECT {% for name in names %}CAST({{ name | identifier }} AS VARCHAR){% if not loop.last %}, {% endif %}{% endfor %}

FROM {{ relation }}
LIMIT {{ rows }}
