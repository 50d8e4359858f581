DELETE FROM {{ schema }}.periods
WHERE {% for first, last in spans %}period BETWEEN {{ first }} AND {{ last }}{% if not loop.last %} OR {% endif %}{% endfor %}
