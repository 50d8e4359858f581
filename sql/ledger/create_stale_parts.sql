CREATE TEMPORARY TABLE stale_parts (file TEXT, period BIGINT)
