-- One row per file and period: those of some files, of some periods, or from a period on.
SELECT
    file, period, rows_read, checksum,
    coalesce(first_event, 0) AS first_event, coalesce(last_event, 0) AS last_event,
    views, clicks, most_views, written, purged, coalesce(repeated, FALSE) AS repeated, heirs, sample
FROM {{ schema }}.parts
{% if files is defined %}
WHERE file IN ({{ files }}) AND NOT purged
{% elif periods is defined %}
WHERE period IN ({{ periods }})
{% elif since is not none %}
WHERE period >= {{ since }} OR period IS NULL
{% endif %}
