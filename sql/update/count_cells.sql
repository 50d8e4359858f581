-- One row.
SELECT count(*) AS cells FROM {{ schema }}.cells WHERE period = {{ period }}
