-- Empties a private table. On PostgreSQL, DELETE would leave it bloated.
TRUNCATE {{ table }}
