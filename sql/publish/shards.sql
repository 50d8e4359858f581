SELECT shard, ticket, history_rows, conflicts
FROM {{ schema }}.drawn_shards
WHERE run_id = {{ run_id }}
ORDER BY shard
