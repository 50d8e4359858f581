-- One row per source row, with each column that an expression mentions.
SELECT *{% for reading in readings %}, {{ reading.value }} AS {{ reading.column("raw") }}{% endfor %}

FROM ({{ scan }}) AS scanned
