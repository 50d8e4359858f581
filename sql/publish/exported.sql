-- How many of the files are from this publication.
SELECT count(*) AS files
FROM parquet_kv_metadata([{{ paths }}])
WHERE decode(key) = 'publication' AND decode(value) = {{ publication }}
