-- The usable tallies that take one route into `cells`.
SELECT
    picks.period, slot, arm, position, repeat, views, clicks,
    greatest(coalesce(spread, 0), 0) AS spread
FROM ({{ tallies }}) AS tallies
JOIN picks USING (file_number, tick)
WHERE picks.route = {{ route }} AND tallies.problem IS NULL
