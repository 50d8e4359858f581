{% macro hash() %}
abs(from_big_endian_64(xxhash64(to_utf8(json_format(CAST(ROW({{ varargs }}) AS JSON))))) % 2147483647)
{%- endmacro %}
