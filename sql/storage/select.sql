SELECT *
FROM {{ table }}
{% if slot is not none %}
WHERE slot = {{ slot }}
{% endif %}
{% if order %}
ORDER BY {{ order | map("identifier") | list }}
{% endif %}
