SELECT EXISTS (SELECT 1 FROM {{ schema }}.slate_rows WHERE run_id = {{ run_id }}) AS found
