-- The usable tallies that have some roles.
SELECT
    picks.period, slot, arm, position, repeat, views, clicks,
    greatest(coalesce(spread, 0), 0) AS spread, picks.role
FROM ({{ tallies }}) AS tallies
JOIN picks USING (file_number, tick)
WHERE picks.role IN ({{ roles }}) AND tallies.problem IS NULL
