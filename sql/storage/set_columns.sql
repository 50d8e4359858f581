UPDATE {{ table }}
SET {% for column, value in changes.items() %}{{ column | identifier }} = {{ value }}{% if not loop.last %}, {% endif %}{% endfor %}

{% for column, value in where.items() %}
{% if loop.first %}WHERE{% else %}AND{% endif %} {{ column | identifier }} = {{ value }}
{% endfor %}
