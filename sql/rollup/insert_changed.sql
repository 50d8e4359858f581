INSERT INTO {{ schema }}.cells (period, slot, arm, position, repeat, views, clicks, spread)
SELECT period, slot, arm, position, repeat, new_views, new_clicks, new_spread
FROM changes
WHERE in_new AND period IN ({{ periods }})
