DELETE FROM {{ table }} WHERE run_id IN ({{ runs }})
