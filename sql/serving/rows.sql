-- One row per row of a published view.
SELECT {% for column in columns %}{{ column }}{{ ", " if not loop.last }}{% endfor %}
FROM {{ table }}
