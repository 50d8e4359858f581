{% include "storage/hash_joins.sql" %}
UPDATE {{ schema }}.cells AS cells
SET {% for name in measures %}{{ name | identifier }} = {% if name in ("clicks", "spread") %}coalesce(credited.{{ name | identifier }}, 0){% else %}credited.{{ name | identifier }}{% endif %}{% if not loop.last %}, {% endif %}{% endfor %}

FROM credited
WHERE cells.period BETWEEN {{ periods | min }} AND {{ periods | max }}
    AND cells.period = credited.period AND cells.slot = credited.slot AND cells.arm = credited.arm
    AND cells.position = credited.position AND cells.repeat = credited.repeat
    AND cells.holdout = credited.holdout
