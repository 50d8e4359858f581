{% if dialect == "postgresql" %}
-- A reader locks a view and then its tables. Taking them in the other order would deadlock with it.
-- These change nothing, but lock a view alone, where LOCK would take its tables too.
{% for name in ("allocation", "allocation_history", "posterior", "posterior_history", "counts", "plan_cells") %}
ALTER VIEW {{ name | identifier }} RESET (check_option);
{% endfor %}
{% endif %}
SELECT 1;
