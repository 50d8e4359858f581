-- Adds the daily sums of a few periods.
{% if is_first %}CREATE TEMPORARY TABLE pieces AS{% else %}INSERT INTO pieces{% endif %}

{{ daily_sums }}
