SELECT * FROM {{ schema }}.evidence
