COPY (SELECT * FROM {{ table }}) TO {{ path }}
(FORMAT parquet, USE_TMP_FILE false, KV_METADATA {publication: {{ publication }}})
