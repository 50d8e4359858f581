{% from "sources/values.sql" import in_ranges %}
-- The events in some spans of time.
SELECT * FROM (
{{ events }}
) AS events
-- CASE keeps planners from taking the rows to be few.
WHERE CASE WHEN {{ in_ranges("seconds" | identifier, ranges, nulls) }} THEN TRUE ELSE FALSE END
