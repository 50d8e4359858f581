-- One row per file and period: those of some files, of some periods, or from a period on.
SELECT file, period, rows_read, checksum, first_event, last_event, purged
FROM {{ schema }}.parts
{% if files is defined %}
WHERE file IN ({{ files }})
{% elif periods is defined %}
WHERE period IN ({{ periods }})
{% elif since is not none %}
WHERE period >= {{ since }} OR period IS NULL
{% endif %}
