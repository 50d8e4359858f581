{% from "sources/values.sql" import in_ranges %}
-- The events in some spans of time.
SELECT * FROM (
{{ events }}
) AS events
WHERE {{ in_ranges("seconds" | identifier, ranges, nulls) }}
