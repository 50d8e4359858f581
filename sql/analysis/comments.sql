{# Comments on tables or views of one `kind`, given as {name: text}, and on the columns that they share. #}
{% macro describe(kind, relations, columns) %}
{% for name, text in relations.items() %}
COMMENT ON {{ kind | safe }} {{ name | identifier }} IS {{ text }};
{% endfor %}
{{ describe_columns(relations, columns) }}
{% endmacro %}

{% macro describe_columns(relations, columns) %}
{% for name in relations %}
{% for column, text in columns.items() %}
COMMENT ON COLUMN {{ name | identifier }}.{{ column | identifier }} IS {{ text }};
{% endfor %}
{% endfor %}
{% endmacro %}
