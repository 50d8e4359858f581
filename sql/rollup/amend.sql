-- Tells the update step what changed in the periods that it has already applied.
INSERT INTO {{ schema }}.amendments
    (period, slot, arm, position, repeat, views, clicks, spread, sign)
SELECT period, slot, arm, position, repeat, views, clicks, spread, 1
FROM {{ schema }}.cells
WHERE period IN ({{ filled }})
{% if changed %}
UNION ALL
SELECT period, slot, arm, position, repeat, old_views, old_clicks, old_spread, -1
FROM changes
WHERE in_old AND period IN ({{ changed }})
UNION ALL
SELECT period, slot, arm, position, repeat, new_views, new_clicks, new_spread, 1
FROM changes
WHERE in_new AND period IN ({{ changed }})
{% endif %}
