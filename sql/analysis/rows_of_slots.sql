-- Some columns of a history table, for the `wanted` pairs of a run and a slot.
SELECT run_id, slot, arm{% for column in columns %}, {{ column | identifier }}{% endfor %}

FROM {{ table }}
JOIN (VALUES {% for pair in wanted %}({{ pair }}){% if not loop.last %}, {% endif %}{% endfor %})
    AS wanted (run_id, slot) USING (run_id, slot)
WHERE run_id IN ({{ wanted | map("first") | unique | list }}){% if top %} AND position = 1{% endif %}
