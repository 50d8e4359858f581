UPDATE {{ schema }}.runs SET history_rows = 0, parameters = NULL WHERE run_id IN ({{ runs }})
