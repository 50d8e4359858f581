-- What the delays of a report are learned from: the sightings of the arms with the most outcomes.
SELECT arm, period, closed_before, views, outcomes
FROM {{ schema }}.sightings
WHERE arm IN (
    SELECT arm FROM {{ schema }}.sightings GROUP BY arm ORDER BY sum(outcomes) DESC, arm LIMIT 500
)
