{# All that a migration may import. Like the migrations, a released macro is never edited. #}

{# The type of `slot` and `arm`: text that sorts by its bytes. #}
{% macro id_type() %}TEXT{% if dialect == "postgresql" %} COLLATE "C"{% endif %}{% endmacro %}

{# Comments on tables or views of one `kind`, given as {name: text}, and on the columns that they
share, given as any number of {column: text}. #}
{% macro describe(kind, relations) %}
{% for name, text in relations.items() %}
COMMENT ON {{ kind | safe }} {{ name | identifier }} IS {{ text }};
{% endfor %}
{% for columns in varargs %}
{{ describe_columns(relations, columns) }}
{% endfor %}
{% endmacro %}

{% macro describe_columns(relations, columns) %}
{% for name in relations %}
{% for column, text in columns.items() %}
COMMENT ON COLUMN {{ name | identifier }}.{{ column | identifier }} IS {{ text }};
{% endfor %}
{% endfor %}
{% endmacro %}
