-- One row. Two arms with one hash cost only a needless search for conflicts.
SELECT
    count(*) AS arms,
    count(DISTINCT hash(slot, arm)) AS distinct_arms,
    count(problem) AS problems
FROM listed_arms
