-- Finds the wanted ids among the views that were kept from files.
{% include "storage/hash_joins.sql" %}
INSERT INTO views_found
WITH digests AS (
    SELECT impression, {{ engine.digest("impression" | safe) }} AS digest
    FROM (
{% include "outcomes/wanted.sql" %}
    ) AS wanted
)

SELECT impression, seconds, slot, arm, position, repeat, holdout
FROM {{ schema }}.recent_views
JOIN digests USING (digest)
WHERE day IN ({{ days }})
{%- if dialect == "postgresql" %} AND recent_views.digest = ANY(ARRAY(SELECT digest FROM digests)){% endif %}

