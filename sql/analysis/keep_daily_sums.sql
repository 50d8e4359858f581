-- Adds one row per slot, day, basis and measure.
INSERT INTO {{ schema }}.daily_sums ({{ columns | map("identifier") | list }})
{{ daily_sums }}
