-- One row, if the files can be read to their ends. A CSV line is split whatever is selected.
SELECT {% if form == "csv" %}count(*){% else %}max(hash(COLUMNS(*))){% endif %} FROM ({{ scan }})
