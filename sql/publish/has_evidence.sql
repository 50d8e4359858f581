SELECT EXISTS (SELECT 1 FROM {{ schema }}.evidence) AS found
