-- A row that has left the source still counts, since retention takes rows too. It is erased if
-- another row stands for it, or if it is one of a few that were deleted from among others.
{% import "outcomes/macros.sql" as outcomes with context %}
{% include "storage/hash_joins.sql" %}
{% set name %}concat_ws(chr(31), reward < 0, coalesce(id, impression, concat_ws(chr(31), slot, arm, view_period))){% endset %}
CREATE TEMPORARY TABLE erased AS
WITH missing AS (
    SELECT *, {{ name }} AS name
    FROM {{ schema }}.outcome_rows
    WHERE section = {{ section }} AND gone AND ({{ outcomes.looked_for(scope) }}
        OR {{ outcomes.in_spans("period", new_spans) }}{% if given_up is not none %} OR period >= {{ given_up }}{% endif %})
),

copied AS (  -- moved to another file, or corrected in all but its time
    SELECT DISTINCT {{ name }} AS name, seconds
    FROM {{ schema }}.outcome_rows
    WHERE section = {{ section }} AND NOT gone AND problem IS NULL
        AND period BETWEEN (SELECT min(period) FROM missing) AND (SELECT max(period) FROM missing)
),

retimed AS (
    SELECT DISTINCT {{ name }} AS name, file
    FROM arrived
    WHERE is_new AND problem IS NULL AND coalesce(id, impression) IS NOT NULL
),

files AS (
    SELECT file, sum(copies) AS held, min(seconds) AS oldest
    FROM arrived
    WHERE NOT is_fault
    GROUP BY file
),

judged AS (
    SELECT
        missing.*,
        problem IS NOT NULL OR copied.name IS NOT NULL OR retimed.name IS NOT NULL
            {%- if given_up is not none %} OR period >= {{ given_up }}{% endif %} AS is_settled,
        {{ outcomes.looked_for(scope) }} AND ({{ has_older_rows }} OR coalesce(missing.seconds >= oldest, FALSE)) AS is_among_others,
        coalesce(held, 0) AS held
    FROM missing
    LEFT JOIN copied USING (name, seconds)
    LEFT JOIN retimed USING (name, file)
    LEFT JOIN files USING (file)
),

deleted AS (
    SELECT file, sum(copies) AS lost, max(held) AS held, max(seconds) AS newest
    FROM judged
    WHERE is_among_others AND NOT is_settled
    GROUP BY file
),

few AS (  -- net of the rows that came in their place
    SELECT file
    FROM deleted
    LEFT JOIN (SELECT file, seconds, copies FROM arrived WHERE is_new AND NOT is_fault) AS added USING (file)
    GROUP BY file, lost, held
    HAVING lost - sum(CASE WHEN seconds <= newest THEN copies ELSE 0 END)
        <= greatest({{ few_rows }}, {{ sliver }} * (held + lost))
)

SELECT {{ columns }}
FROM judged
LEFT JOIN (SELECT file, TRUE AS is_few FROM few) AS few USING (file)
WHERE is_settled OR (is_among_others AND is_few);

DELETE FROM {{ schema }}.outcome_rows
WHERE section = {{ section }} AND gone AND digest IN (SELECT digest FROM erased);

INSERT INTO outcome_changes SELECT *, 'other' FROM erased WHERE problem IS NULL;
DROP TABLE erased
