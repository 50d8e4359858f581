-- The usable tallies that have some roles.
{% import "rollup/macros.sql" as rollup with context %}
SELECT
    picks.period, slot, arm, position, repeat, holdout, views, clicks,
    greatest(coalesce(spread, 0), 0) AS spread{{ rollup.sums(shape) }}, picks.role
FROM ({{ tallies }}) AS tallies
JOIN picks USING (file_number, tick)
WHERE picks.role IN ({{ roles }}) AND tallies.problem IS NULL
