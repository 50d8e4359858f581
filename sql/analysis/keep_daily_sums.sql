-- Adds one row per slot and day.
INSERT INTO {{ schema }}.daily_sums
{{ daily_sums }}
