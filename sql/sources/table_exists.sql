-- One row. PostgreSQL only, where letter case tells tables apart.
SELECT to_regclass({{ name }}) IS NOT NULL AS found
