-- A row if this is still the server process that took the bandit's lock, and it still holds it.
SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND pid = {{ by }} AND pid = pg_backend_pid()
