INSERT INTO {{ table }} ({{ columns | map("identifier") | list }})
VALUES
{% for row in rows %}
    ({{ row }}){% if not loop.last %},{% endif %}

{% endfor %}
