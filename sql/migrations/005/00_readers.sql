{% if dialect == "postgresql" %}
-- A reader locks a view and then its tables, so an upgrade takes them in the same order.
{% for name in ("leaders", "allocation", "allocation_history", "fallback_allocation", "posterior", "posterior_history", "served_vs_planned", "serving", "plan_cells", "counts") %}
ALTER VIEW {{ name | identifier }} RESET (check_option);
{% endfor %}
{% endif %}
SELECT 1;
