-- A small dictionary limit stops the writer from trying one on every column of floats.
COPY (SELECT * FROM {{ table }}) TO {{ path }} (
    FORMAT parquet, USE_TMP_FILE false, DICTIONARY_SIZE_LIMIT 1024,
    KV_METADATA {publication: {{ publication }}}
)
