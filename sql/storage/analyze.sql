ANALYZE {{ table }}{% if columns %} ({{ columns | map("identifier") | list }}){% endif %}
