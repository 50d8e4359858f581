{# A hash of the values, from 0 to 2^31 - 2. #}
{% macro hash() %}CAST(hash({{ varargs }}) % 2147483647 AS BIGINT){% endmacro %}

{# The type of `slot` and `arm`: text that sorts by its bytes. #}
{% macro id_type() %}TEXT{% endmacro %}
