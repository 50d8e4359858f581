{% include "storage/hash_joins.sql" %}
DELETE FROM {{ schema }}.cells AS cells
USING changes
WHERE cells.period BETWEEN {{ periods | min }} AND {{ periods | max }}
    AND cells.period IN ({{ periods }})
    AND changes.in_old
    AND cells.period = changes.period
    AND cells.slot = changes.slot
    AND cells.arm = changes.arm
    AND cells.position = changes.position
    AND cells.repeat = changes.repeat
