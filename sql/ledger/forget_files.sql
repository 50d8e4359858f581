DELETE FROM {{ schema }}.files WHERE file IN ({{ files }})
