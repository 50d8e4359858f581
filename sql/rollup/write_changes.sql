-- Writes the cells that differ in some of the recounted periods.
{% import "rollup/macros.sql" as rollup with context %}
{% include "storage/hash_joins.sql" %}
DELETE FROM {{ schema }}.cells AS cells
USING recounted
WHERE cells.period BETWEEN {{ periods | min }} AND {{ periods | max }}
    AND cells.period IN ({{ periods }})
    AND in_old AND {{ rollup.differs() }}
    AND cells.period = recounted.period
    AND cells.slot = recounted.slot
    AND cells.arm = recounted.arm
    AND cells.position = recounted.position
    AND cells.repeat = recounted.repeat
    AND cells.holdout = recounted.holdout;

INSERT INTO {{ schema }}.cells ({{ rollup.cell_columns(shape) }})
SELECT period, slot, arm, position, repeat, holdout, new_views, {{ rollup.cell_clicks(shape, "new_clicks") }}, new_spread{{ rollup.sums(shape, "new_@") }}
FROM recounted
WHERE in_new AND {{ rollup.differs() }} AND period IN ({{ periods }})
