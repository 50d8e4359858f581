-- One row per statement that the bandit's tables and views need after a migration's work.
WITH ours AS (
    SELECT CAST(oid AS regclass) AS relation, relname, relkind, relowner, relreplident
    FROM pg_class
    WHERE relnamespace = to_regnamespace(quote_ident({{ schema_name }})) AND relname IN ({{ names }})
),
earlier_grants (relname, privilege, grantee) AS (
    VALUES (NULL, NULL, NULL){% for grant in grants %}, ({{ grant }}){% endfor %}

)
-- Under a publication, PostgreSQL refuses to update or delete rows that it cannot identify.
SELECT format('ALTER TABLE %s REPLICA IDENTITY FULL', relation) AS statement
FROM ours
WHERE relkind = 'r' AND relreplident = 'd'
    AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = relation AND indisprimary)
UNION ALL
SELECT format('ALTER TABLE %s OWNER TO %I', relation, {{ owner }})
FROM ours
WHERE pg_get_userbyid(relowner) <> {{ owner }}
UNION ALL
-- What is made anew keeps its grants, and a role that may write the bandit may write all of it.
SELECT format('GRANT %s ON %s TO %s', privilege, relation, grantee)
FROM ours
JOIN earlier_grants ON earlier_grants.relname = ours.relname OR (
    earlier_grants.relname = 'state'
    AND grantee IN (SELECT grantee FROM earlier_grants WHERE relname = 'state' AND privilege = 'UPDATE')
)
