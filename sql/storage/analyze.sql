-- PostgreSQL plans badly for a table filled a moment ago. DuckDB keeps its statistics itself.
{% if dialect == "postgresql" %}ANALYZE {{ table }}{% if columns %} ({{ columns | map("identifier") | list }}){% endif %}{% else %}SELECT 1{% endif %}
