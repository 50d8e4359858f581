SELECT * FROM (
{{ query }}
) AS result LIMIT 0
