{# discount^(the period's age). PostgreSQL raises on underflow, so what cannot matter becomes 0. #}
{% macro fade(discount, period) %}
{% if discount == 0 %}
CASE WHEN {{ period }} = {{ closed_before - 1 }} THEN 1 ELSE 0 END
{%- else %}
CASE WHEN ({{ closed_before - 1 }} - {{ period }}) * ln({{ discount }}) > ln({{ negligible }})
    THEN power({{ discount }}, {{ closed_before - 1 }} - {{ period }}) ELSE 0 END
{%- endif %}
{%- endmacro %}

{% macro unless_negligible(name) %}
CASE WHEN {{ name | identifier }} > {{ negligible }} THEN {{ name | identifier }} ELSE 0 END AS {{ name | identifier }}
{%- endmacro %}

{# The signed cells that `evidence` has yet to take in: all of them, where `applied_before` is none. #}
{% macro new_cells() %}
SELECT period, slot, arm, position, repeat, views, clicks, spread, 1 AS sign
FROM {{ schema }}.cells
WHERE period < {{ closed_before }}
{% if applied_before is not none %}
    AND period >= {{ applied_before }}
{% endif %}
{% endmacro %}
