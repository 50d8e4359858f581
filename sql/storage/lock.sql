-- One writer for each bandit, until its connection ends.
SET lock_timeout = {{ wait * 1000 }};
SELECT pg_advisory_lock{% if shared %}_shared{% endif %}(hashtext('ctr-estimator'), hashtext({{ name }}))
