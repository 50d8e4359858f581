-- The newest rejection that weighs anything.
SELECT example
FROM {{ schema }}.rejections
WHERE views > 0 OR rows_without_views > 0
ORDER BY period DESC NULLS LAST, views DESC
LIMIT 1
