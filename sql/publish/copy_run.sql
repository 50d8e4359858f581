-- Copies an earlier run's rows of a history table, perhaps but for the slots in `changed_slots`.
INSERT INTO {{ table }} (run_id, {{ columns | map("identifier") | list }})
SELECT {{ run_id }}, {{ columns | map("identifier") | list }}
FROM {{ table }} AS earlier
WHERE run_id = {{ source }}
{% if not changed %}
    AND NOT EXISTS (SELECT 1 FROM changed_slots WHERE changed_slots.slot = earlier.slot)
{% endif %}
