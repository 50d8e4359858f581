{% include "storage/hash_joins.sql" %}
{% set columns = measures | map("identifier") | list %}
DELETE FROM {{ schema }}.outcome_ages AS ages
USING credited
WHERE ages.period BETWEEN {{ first }} AND {{ last }}
    AND ages.period = credited.period AND ages.slot = credited.slot AND ages.arm = credited.arm
    AND ages.age = credited.age;

INSERT INTO {{ schema }}.outcome_ages (period, slot, arm, age, {{ columns }})
SELECT period, slot, arm, age, {{ columns }} FROM credited WHERE outcomes IS NOT NULL
