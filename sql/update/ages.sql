-- What the delays of [outcomes] are learned from. For each arm and age: the outcomes that came at
-- that age, and those whose view's period is now that old, so that nothing later can be known.
WITH recent AS (
    SELECT arm, age, least({{ heard_before }} - 1 - period, {{ window }}) AS reached, outcomes
    FROM {{ schema }}.outcome_ages
    WHERE period >= {{ first }}
),

both_ages AS (
    SELECT arm, age, outcomes AS came, 0 AS reached FROM recent
    UNION ALL
    SELECT arm, reached, 0, outcomes FROM recent
    UNION ALL  -- so that the curves always span the window
    SELECT min(arm), {{ window }}, 0, 0 FROM recent HAVING count(*) > 0
)

SELECT arm, age, sum(came) AS came, sum(reached) AS reached
FROM both_ages
GROUP BY arm, age
