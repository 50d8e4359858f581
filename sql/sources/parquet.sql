read_parquet({{ pattern }}, hive_partitioning = FALSE)
