-- One row if the schema holds a bandit.
SELECT 1 AS found
{% if dialect == "postgresql" %}
FROM pg_catalog.pg_tables
WHERE schemaname = {{ schema_name }} AND tablename = 'schema_version'
{% else %}
FROM duckdb_tables()
WHERE database_name = current_database()
    AND lower(schema_name) = lower({{ schema_name }})
    AND table_name = 'schema_version'
{% endif %}
