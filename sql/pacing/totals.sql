-- What each campaign has used since its flight began, and when it first did.
SELECT campaign, sum(spend) AS spend, sum(views) AS views, min(period_start) AS first_start
FROM {{ schema }}.charges
JOIN flights USING (campaign)
WHERE period_start >= since
GROUP BY campaign
