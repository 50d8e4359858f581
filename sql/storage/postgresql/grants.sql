-- One row per right that a table or view of the schema gives to a role other than its owner.
SELECT
    relname AS relation, privilege_type AS privilege,
    CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE quote_ident(pg_get_userbyid(grantee)) END AS grantee
FROM pg_class, aclexplode(relacl)
WHERE relnamespace = to_regnamespace(quote_ident({{ schema_name }})) AND grantee <> relowner
