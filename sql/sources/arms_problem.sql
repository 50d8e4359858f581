-- The first row that has a problem, numbered within its file.
SELECT
    file_number,
    row_number() OVER (PARTITION BY file_number ORDER BY rowid) AS number,
    slot,
    arm,
    problem
FROM listed_arms
QUALIFY problem IS NOT NULL
ORDER BY file_number, number
LIMIT 1
