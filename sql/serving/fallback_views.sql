-- One row per view of fallback slots. A schema that an older version made has none.
SELECT relname, has_table_privilege(oid, 'SELECT') AS readable
FROM pg_catalog.pg_class
WHERE relnamespace = to_regnamespace(quote_ident({{ name }}))
    AND relname IN ('fallback_allocation', 'fallback_slates')
ORDER BY relname
