-- One row per column of a table or view, in order, with its comment.
{% if dialect == "postgresql" %}
SELECT attname AS name, col_description(attrelid, attnum) AS comment
FROM pg_attribute
WHERE attrelid = to_regclass(quote_ident({{ schema_name }}) || '.' || {{ table }}) AND attnum > 0
ORDER BY attnum
{% else %}
SELECT column_name AS name, comment
FROM duckdb_columns()
WHERE database_name = current_database() AND lower(schema_name) = lower({{ schema_name }})
    AND table_name = {{ table }}
ORDER BY column_index
{% endif %}
