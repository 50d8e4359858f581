-- The run of the given number, else the one still open.
SELECT *
FROM {{ schema }}.runs
WHERE {% if run_id is defined %}run_id = {{ run_id }}{% else %}status = 'running'{% endif %}
