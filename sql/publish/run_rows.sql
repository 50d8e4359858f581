-- One run's rows of a history table.
SELECT {{ columns | map("identifier") | list }} FROM {{ table }} WHERE run_id = {{ run_id }}
