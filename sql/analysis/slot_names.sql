-- One row per published slot: those among `slots`, or all if that is empty.
SELECT DISTINCT slot
FROM {{ schema }}.posterior
{% if slots %}WHERE slot IN ({{ slots }}){% endif %}

ORDER BY slot
