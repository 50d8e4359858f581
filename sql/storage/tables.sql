SELECT table_name AS name
FROM information_schema.tables
WHERE table_catalog = current_database() AND table_schema = {{ schema_name }}
ORDER BY table_name
