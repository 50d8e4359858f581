BEGIN{% if dialect == "postgresql" %} ISOLATION LEVEL REPEATABLE READ{% endif %}
