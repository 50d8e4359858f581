{# hash_record is linear in its fields, so sums of it would miss a swap; hashint4 mixes it. #}
{% macro hash() %}CAST(hashint4(hash_record(ROW({{ varargs }}))) & 2147483646 AS BIGINT){% endmacro %}

{% macro id_type() %}TEXT COLLATE "C"{% endmacro %}
