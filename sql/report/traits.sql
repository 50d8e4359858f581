-- One row per value of a part or a feature, up to `most` of each: what it is worth and, for the
-- parts of a slot, its best live arm and the arms that suit it clearly best and worst.
WITH fits AS (
    SELECT fit.*, fit.lift * coalesce(own.lift, 1) AS worth
    FROM {{ schema }}.factors AS fit
    LEFT JOIN {{ schema }}.factors AS own ON own.arm = fit.arm AND own.value IS NULL
    WHERE fit.value IS NOT NULL AND fit.arm IN (SELECT arm FROM {{ schema }}.posterior WHERE live)
),
best AS (
    SELECT DISTINCT ON (factor, value) factor, value, arm, worth FROM fits
    ORDER BY factor, value, worth DESC, arm
),
liked AS (
    SELECT DISTINCT ON (factor, value) factor, value, arm, lift FROM fits WHERE lift_low > 1
    ORDER BY factor, value, lift DESC, arm
),
disliked AS (
    SELECT DISTINCT ON (factor, value) factor, value, arm, lift FROM fits WHERE lift_high < 1
    ORDER BY factor, value, lift, arm
),
ranked AS (
    SELECT
        factor, value, level.lift, lift_low, lift_high,
        best.arm AS best, best.worth AS best_lift, liked.arm AS liked, liked.lift AS liked_lift,
        disliked.arm AS disliked, disliked.lift AS disliked_lift,
        count(*) OVER (PARTITION BY factor) AS all_values,
        row_number() OVER (
            PARTITION BY factor ORDER BY liked.lift DESC NULLS LAST, level.lift DESC, value
        ) AS place
    FROM {{ schema }}.factors AS level
    LEFT JOIN best USING (factor, value)
    LEFT JOIN liked USING (factor, value)
    LEFT JOIN disliked USING (factor, value)
    WHERE level.arm IS NULL
)
SELECT * FROM ranked WHERE place <= {{ most }} ORDER BY factor, place
