-- Copies the sampled slots' cells, or those that are new, from the period `first` on.
{% from "update/macros.sql" import new_cells with context %}
{% include "storage/hash_joins.sql" %}
INSERT INTO {{ schema }}.sampled_cells
SELECT period, slot, arm, position, repeat, sign * views, sign * clicks, sign * spread
FROM ({{ new_cells() }}) AS cells
WHERE period >= {{ first }} AND slot IN (SELECT slot FROM {{ schema }}.sampled_slots)
