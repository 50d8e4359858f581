{# PostgreSQL's statistics never cover the newest period or run, so it expects one row of them and
   picks a nested loop, which takes quadratic time. This holds until the transaction ends. #}
{% if dialect == "postgresql" %}
SET LOCAL enable_nestloop = off;
{% endif %}
