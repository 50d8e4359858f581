{% for select in selects %}
{% if not loop.first %}UNION ALL{% endif %}

{{ select }}
{% endfor %}
