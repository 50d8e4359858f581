SELECT period FROM {{ schema }}.periods WHERE views > 0 LIMIT 1
