-- The ids to look for among the views, and the periods of their outcomes.
SELECT impression, min(period) AS first, max(period) AS last
FROM outcome_changes
WHERE why <> 'other' AND impression IS NOT NULL
GROUP BY impression
