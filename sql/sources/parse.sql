-- One row: DuckDB's syntax tree of a statement, which is not run.
SELECT CAST(json_serialize_sql({{ statement }}) AS VARCHAR) AS tree
