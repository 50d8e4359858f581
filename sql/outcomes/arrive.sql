-- Stores the rows that are new, and marks those that have left the source or come back.
{% import "rollup/macros.sql" as rollup with context %}
{% import "outcomes/macros.sql" as outcomes with context %}
{% include "storage/hash_joins.sql" %}
CREATE TEMPORARY TABLE arrived AS
WITH placed AS (
    SELECT
        CAST({{ section }} AS TEXT) AS section,
        file,
        {{ engine.digest(("concat_ws(chr(31), '" ~ section ~ "', file, copies, seconds, coalesce(id, ''), impression, slot, arm, viewed_at, reward, problem)") | safe) }} AS digest,
        copies,
        seconds,
        came.period,
        -- Clocks differ a little, and a time that was cut to its day or hour may be any within it.
        greatest(seconds + {{ clock_skew }}, CASE WHEN seconds = came.starts THEN came.ends - 1e-3 END) AS latest_view,
        id, impression, slot, arm,
        viewed.period AS view_period,
        reward,
        CASE
            WHEN problem IS NOT NULL THEN problem
            WHEN seconds - viewed_at > {{ window }} THEN {{ too_late }}
            WHEN viewed_at > seconds + {{ clock_skew }} AND NOT (seconds = came.starts AND viewed_at < came.ends)
                THEN 'before its viewed_at'
        END AS problem,
        is_fault,
        written,
        CAST({{ revision }} AS BIGINT) AS revision,
        FALSE AS gone
    FROM outcomes_read
    JOIN files_read USING (file_number)
    LEFT JOIN tick_periods AS came ON came.tick = {{ rollup.tick(shape) }}
    LEFT JOIN tick_periods AS viewed ON viewed.tick = {{ rollup.tick(shape, "viewed_at") }}
    {% if pruned_before is not none %}
    WHERE coalesce(came.period >= {{ pruned_before }}, TRUE)
    {% endif %}
)

SELECT placed.*, stored.digest IS NULL AS is_new
FROM placed
LEFT JOIN (
    SELECT digest FROM {{ schema }}.outcome_rows
    WHERE section = {{ section }} AND {{ outcomes.looked_for(scope) }}
) AS stored USING (digest);

{% if dialect == "postgresql" %}
ANALYZE arrived (digest, is_new, file);
{% endif %}

UPDATE {{ schema }}.outcome_rows AS stored SET gone = FALSE
WHERE section = {{ section }} AND {{ outcomes.looked_for(scope) }}
    AND gone AND digest IN (SELECT digest FROM arrived);

CREATE TEMPORARY TABLE left_source AS
SELECT digest FROM {{ schema }}.outcome_rows AS stored
WHERE section = {{ section }} AND {{ outcomes.looked_for(scope) }}
    AND NOT gone AND NOT EXISTS (SELECT 1 FROM arrived WHERE arrived.digest = stored.digest);

UPDATE {{ schema }}.outcome_rows SET gone = TRUE
WHERE section = {{ section }} AND {{ outcomes.looked_for(scope) }}
    AND digest IN (SELECT digest FROM left_source);

INSERT INTO {{ schema }}.outcome_rows SELECT {{ columns }} FROM arrived WHERE is_new;

INSERT INTO outcome_changes SELECT {{ columns }}, 'new' FROM arrived WHERE is_new AND period < {{ before }} AND problem IS NULL
