-- One row: the rows of a section that were read since the checks last passed.
SELECT
    coalesce(sum(copies), 0) AS row_count,
    coalesce(sum(CASE WHEN is_fault THEN copies END), 0) AS faults,
    min(CASE WHEN is_fault THEN problem END) AS example
FROM {{ schema }}.outcome_rows
WHERE section = {{ section }} AND revision >= {{ pace.revision }} AND coalesce(period < {{ state.outcomes_before }}, TRUE)
