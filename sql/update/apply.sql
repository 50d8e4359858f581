-- alpha ← discount·alpha + clicks and gamma ← discount·gamma + views, for every slot and arm and
-- for any number of periods at once. The recurrence is linear, so after the last period,
--     alpha = discount^(periods passed)·(old alpha) + Σ discount^(age of a cell)·(its clicks),
-- and a late or corrected cell is one more term, at the age of its own period.
-- One row per slot and arm.
CREATE TABLE {{ schema }}.next_evidence AS
WITH terms AS (
    {% if applied_before is not none %}
    SELECT
        slot, arm, last_period, {{ applied_before - 1 }} AS period, 1 AS sign,
        alpha AS clicks, gamma AS views, spread
    FROM {{ schema }}.evidence
    UNION ALL
    SELECT slot, arm, CASE WHEN views > 0 THEN period END, period, sign, clicks, views, spread
    FROM {{ schema }}.amendments
    UNION ALL
    {% endif %}
    SELECT
        slot, arm, CASE WHEN views > 0 THEN period END AS last_period, period, 1 AS sign,
        clicks, views, spread
    FROM {{ schema }}.cells
    WHERE period < {{ closed_before }}
        {% if applied_before is not none %}AND period >= {{ applied_before }}{% endif %}

),

weighted AS (
    SELECT
        *,
        -- PostgreSQL raises on underflow, so what is too small to matter becomes 0.
        CASE WHEN period >= {{ oldest_that_matters }}
            THEN sign * power({{ discount }}, {{ closed_before - 1 }} - period) ELSE 0
        END AS weight
    FROM terms
),

summed AS (
    SELECT
        slot,
        arm,
        max(last_period) AS last_period,
        sum(weight * clicks) AS alpha,
        sum(weight * views) AS gamma,
        {% if takes_rewards %}
        -- Squares are taken about the mean, which keeps them exact for rewards near 1e9.
        sum(weight * (spread + CASE WHEN views > 0 THEN views * power(clicks / views - centre, 2) ELSE 0 END))
        {% else %}
        {{ 0.0 }}
        {% endif %} AS spread
    FROM (
        SELECT
            *
            {% if takes_rewards %}
            , coalesce(sum(weight * clicks) OVER pair / nullif(sum(weight * views) OVER pair, 0), 0) AS centre
            {% endif %}
        FROM weighted
        WINDOW pair AS (PARTITION BY slot, arm)
    ) AS centred
    GROUP BY slot, arm
)

SELECT
    slot,
    arm,
    last_period,
    CASE WHEN abs(alpha) > {{ negligible }} THEN alpha ELSE 0 END AS alpha,
    CASE WHEN gamma > {{ negligible }} THEN gamma ELSE 0 END AS gamma,
    CASE WHEN spread > {{ 1e-100 }} THEN spread ELSE 0 END AS spread
FROM summed
