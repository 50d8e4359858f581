-- One row per Parquet file. Files with equal `schema` have the same columns and types.
SELECT
    file_name AS path,
    md5(string_agg(
        CAST(ROW(name, type, num_children, converted_type, logical_type, duckdb_type) AS VARCHAR),
        ',' ORDER BY column_id
    )) AS schema
FROM parquet_schema([{{ patterns }}])
GROUP BY file_name
