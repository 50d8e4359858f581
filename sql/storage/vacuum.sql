{% if dialect == "postgresql" %}VACUUM {{ tables }}{% else %}CHECKPOINT{% endif %}
