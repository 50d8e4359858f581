-- What results, and their speed, must not take from the machine or the server.
SET TimeZone = 'UTC';
{% if dialect == "postgresql" %}
SET standard_conforming_strings = on;
SET DateStyle = 'ISO, YMD';
SET extra_float_digits = 3;
SET work_mem = '256MB';
SET temp_buffers = '256MB';
SET jit = off;
{% else %}
SET enable_progress_bar = false;
{% endif %}
