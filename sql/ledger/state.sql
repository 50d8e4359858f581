SELECT * FROM {{ schema }}.state
