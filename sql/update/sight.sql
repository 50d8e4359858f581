-- Note each arm's totals in the newest periods, where they are new or have changed since a run
-- last saw them. How they grow shows how late a report's outcomes are filled in.
INSERT INTO {{ schema }}.sightings (closed_before, period, arm, views, outcomes)
SELECT {{ closed_before }}, *
FROM (
    SELECT
        period,
        arm,
        CAST(sum(views) AS DOUBLE PRECISION),
        -- Rounded, since the order of a sum can differ between runs.
        round(1000 * sum({% if rewards %}coalesce(outcomes, 0){% else %}greatest(clicks, 0){% endif %})) / 1000
    FROM {{ schema }}.cells
    WHERE period >= {{ first }} AND period < {{ closed_before }}
    GROUP BY period, arm
    EXCEPT
    (
        SELECT DISTINCT ON (period, arm) period, arm, views, outcomes
        FROM {{ schema }}.sightings
        WHERE period >= {{ first }}
        ORDER BY period, arm, closed_before DESC
    )
) AS changed
