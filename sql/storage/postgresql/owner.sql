-- One row: who is to own what a migration makes, whoever runs it. That is the owner of the
-- bandit, else of its schema, else of the database, if this user can act for that role.
WITH found AS (
    SELECT
        pg_namespace.oid IS NOT NULL AS has_schema,
        coalesce(relowner, nspowner, datdba) AS owner,
        coalesce(has_schema_privilege(coalesce(relowner, nspowner), pg_namespace.oid, 'CREATE'), TRUE)
            AS may_create
    FROM pg_database
    LEFT JOIN pg_namespace ON nspname = {{ schema_name }}
    LEFT JOIN pg_class ON relnamespace = pg_namespace.oid AND relname = 'schema_version'
    WHERE datname = current_database()
)
SELECT
    CASE WHEN may_create AND pg_has_role(owner, 'USAGE') THEN pg_get_userbyid(owner)
        ELSE current_user END AS owner,
    has_schema
FROM found
