-- How much a section brought in each period. Outcomes go by when they came, since they are slow.
{% if is_goal %}
SELECT period + age AS period, sum(outcomes) AS arrived
FROM {{ schema }}.outcome_ages
WHERE period >= {{ first }} AND outcomes > 0
GROUP BY 1
{% else %}
SELECT period, early_clicks AS arrived
FROM {{ schema }}.periods
WHERE period >= {{ first }} AND early_clicks > 0
{% endif %}
