-- alpha ← discount·alpha + clicks and gamma ← discount·gamma + views, for every slot and arm and
-- for any number of periods at once. The recurrence is linear, so after the last period,
--     alpha = discount^(periods passed)·(old alpha) + Σ discount^(age of a cell)·(its clicks),
-- and a late or corrected cell is one more term, at the age of its own period. The other sums
-- follow the same recurrence, over effective views or with the discount of a fixed memory.
-- One row per slot and arm.
{% from "update/macros.sql" import fade, new_cells, unless_negligible with context %}
{% include "storage/hash_joins.sql" %}
CREATE TABLE {{ schema }}.next_evidence AS
WITH fading AS (
    SELECT
        period,
        {{ fade(discount, "period" | safe) }} AS weight,
        {% for n in memories %}
        {{ fade(1 - 1 / n, "period" | safe) }} AS weight_{{ n }},
        {% endfor %}
        coalesce(factor, 1) AS period_factor
    FROM {{ schema }}.periods
    LEFT JOIN {{ schema }}.factors_by_period USING (period)
    WHERE period < {{ closed_before }}
),

arrived AS (
    SELECT
        cells.*,
        views * period_factor
            {% if last_position %}* position_factors.factor{% endif %}
            {% if fatigue_rate %}* exp(-least({{ fatigue_rate }} * repeat, 50)){% endif %}
            AS effective_views,
        {% for n in memories %}weight_{{ n }}, {% endfor %}weight
    FROM ({{ new_cells() }}) AS cells
    JOIN fading USING (period)
    {% if last_position %}
    JOIN {{ schema }}.position_factors
        ON position_factors.position = least(cells.position, {{ last_position }})
    {% endif %}
),

terms AS (
    SELECT
        slot, arm, CASE WHEN views > 0 THEN period END AS last_period,
        {% for n in memories %}
        sign * weight_{{ n }} * clicks AS clicks_{{ n }},
        sign * weight_{{ n }} * effective_views AS views_{{ n }},
        {% endfor %}
        sign * weight AS weight, clicks, views, effective_views, spread
    FROM arrived
    {% if applied_before is not none %}
    UNION ALL
    SELECT
        slot, arm, last_period,
        {% for n in memories %}
        {{ fade(1 - 1 / n, applied_before - 1) }} * clicks_{{ n }},
        {{ fade(1 - 1 / n, applied_before - 1) }} * views_{{ n }},
        {% endfor %}
        {{ fade(discount, applied_before - 1) }}, alpha, gamma, effective_gamma, spread
    FROM {{ schema }}.evidence
    {% endif %}
),

summed AS (
    SELECT
        slot,
        arm,
        max(last_period) AS last_period,
        sum(weight * clicks) AS alpha,
        sum(weight * views) AS gamma,
        sum(weight * effective_views) AS effective_gamma,
        {% for n in memories %}
        sum(clicks_{{ n }}) AS clicks_{{ n }},
        sum(views_{{ n }}) AS views_{{ n }},
        {% endfor %}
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
        FROM terms
        WINDOW pair AS (PARTITION BY slot, arm)
    ) AS centred
    GROUP BY slot, arm
)

SELECT
    slot,
    arm,
    last_period,
    CASE WHEN abs(alpha) > {{ negligible }} THEN alpha ELSE 0 END AS alpha,
    CASE WHEN spread > {{ 1e-100 }} THEN spread ELSE 0 END AS spread,
    {% for n in memories %}
    {{ unless_negligible("clicks_" ~ n) }},
    {{ unless_negligible("views_" ~ n) }},
    {% endfor %}
    {{ unless_negligible("gamma") }},
    {{ unless_negligible("effective_gamma") }}
FROM summed
