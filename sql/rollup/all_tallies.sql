{% for table in tables %}
SELECT * FROM {{ table }}{% if not loop.last %} UNION ALL{% endif %}

{% endfor %}
