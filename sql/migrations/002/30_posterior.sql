{% from "migrations/macros.sql" import describe %}
{% set memories = ["clicks_1", "views_1", "clicks_6", "views_6", "clicks_40", "views_40", "clicks_1000", "views_1000"] %}
{% set added = ["discount", "weight", "prior_alpha", "prior_gamma", "factor", "age", "slot_clicks", "optimism", "explore"] %}
{% set views = ["posterior", "posterior_history"] %}

{% if dialect == "postgresql" %}
-- A view's columns cannot be dropped, and users' own views and grants may rest on these two. So
-- they step aside, pass their grants on, and go at the end if nothing needs them.
CREATE OR REPLACE VIEW posterior_history AS
SELECT
    run_id, slot, arm, live, alpha, gamma, spread, mean, mean_low, mean_high, prob_best,
    noise_variance, variance_dof, effective_gamma,
    {% for name in memories %}CAST(NULL AS DOUBLE PRECISION) AS {{ name | identifier }}, {% endfor %}

    slot_mean, arm_lift, prob_jumped, sharpening, bid, min_share, max_share,
    runs.as_of, runs.discount, runs.fatigue_rate, runs.published_at
FROM posterior_rows
JOIN runs USING (run_id)
WHERE runs.status = 'published';
{% endif %}
{% for name in views %}
{% if dialect == "postgresql" %}
ALTER VIEW {{ name | identifier }} RENAME TO {{ (name ~ "_v1") | identifier }};
COMMENT ON VIEW {{ (name ~ "_v1") | identifier }} IS NULL;
{% else %}
DROP VIEW {{ name | identifier }};
{% endif %}
{% endfor %}

{% for name in memories %}
ALTER TABLE posterior_rows DROP COLUMN {{ name | identifier }};
{% endfor %}
{% for name in added %}
ALTER TABLE posterior_rows ADD COLUMN {{ name | identifier }} DOUBLE PRECISION;
{% endfor %}
ALTER TABLE posterior_rows ADD COLUMN set_aside TEXT;

-- Earlier runs kept no prior. One click at their own mean stands in, with the factor that fits it.
UPDATE posterior_rows
SET discount = runs.discount,
    weight = 1,
    prior_alpha = CASE WHEN noise_variance IS NULL THEN 1 END,
    prior_gamma = CASE WHEN noise_variance IS NULL THEN 1 / nullif(mean, 0) END,
    factor = CASE WHEN noise_variance IS NULL THEN (1 + mean * gamma) / nullif(1 + alpha, 0) END
FROM runs
WHERE runs.run_id = posterior_rows.run_id;

CREATE VIEW posterior_history AS
SELECT
    run_id, slot, arm, live, alpha, gamma, spread, mean, mean_low, mean_high, prob_best,
    noise_variance, variance_dof, effective_gamma, slot_mean, arm_lift, prob_jumped, sharpening,
    bid, min_share, max_share, runs.as_of, posterior_rows.discount, runs.fatigue_rate,
    runs.published_at, weight, set_aside, prior_alpha, prior_gamma, factor, age, slot_clicks,
    optimism, explore
FROM posterior_rows
JOIN runs USING (run_id)
WHERE runs.status = 'published';

CREATE VIEW posterior AS
SELECT * FROM posterior_history WHERE run_id = (SELECT live_run FROM state);

{% if dialect == "postgresql" %}
DO $$
DECLARE
    found record;
BEGIN
    FOR found IN
        SELECT relname, replace(
            replace(pg_get_viewdef(oid), 'posterior_history_v1', 'posterior_history'), 'posterior_v1', 'posterior'
        ) AS query
        FROM pg_class WHERE oid IN ('leaders'::regclass, 'arm_history'::regclass)
    LOOP
        EXECUTE format('CREATE OR REPLACE VIEW %I AS %s', found.relname, found.query);
    END LOOP;
    FOR found IN
        SELECT left(relname, -3) AS name, privilege_type, is_grantable, grantee
        FROM pg_class, aclexplode(relacl)
        WHERE oid IN ('posterior_v1'::regclass, 'posterior_history_v1'::regclass)
    LOOP
        EXECUTE format(
            'GRANT %s ON %I TO %s %s', found.privilege_type, found.name,
            CASE WHEN found.grantee = 0 THEN 'PUBLIC' ELSE found.grantee::regrole::text END,
            CASE WHEN found.is_grantable THEN 'WITH GRANT OPTION' END
        );
    END LOOP;
    BEGIN
        DROP VIEW posterior_v1, posterior_history_v1;
    EXCEPTION WHEN dependent_objects_still_exist THEN
        NULL;
    END;
END $$;
{% endif %}

{{ describe("VIEW", {
    "posterior": "What the live run believes. One row per slot and arm.",
    "posterior_history": "What each run believed. One row per published run, slot and arm, until pruned.",
}, {
    "run_id": "The run that published the row.",
    "slot": "The place to fill.",
    "arm": "The candidate for the slot.",
    "live": "Whether the arm could be served.",
    "alpha": "Discounted clicks, or rewards, with no prior. Each period makes it discount × alpha + weight × clicks.",
    "gamma": "Discounted views, with no prior. Where each pair has its own discount, a view counts less at a low position, on a repeat, or while its clicks are still coming in.",
    "spread": "For the normal families, the discounted sum of squared distances of rewards from alpha / gamma.",
    "mean": "The expected reward per view in the coming period. For gamma_poisson, it is factor × (prior_alpha + alpha) / (prior_gamma + gamma).",
    "mean_low": "The lower end of the central 95% interval of mean.",
    "mean_high": "The upper end of the central 95% interval of mean.",
    "prob_best": "The probability that the arm has the highest bid times lasting reward among its slot's live arms; 0 if it is not live.",
    "noise_variance": "For the normal families, the variance of one view's reward.",
    "variance_dof": "For normal_unknown_variance, the degrees of freedom behind noise_variance.",
    "effective_gamma": "The views that alpha would take at the coming period's rates, at the top position and on first sight.",
    "slot_mean": "The expected CTR of the slot's typical arm, at this arm's age. An arm that no slot has shown starts here.",
    "arm_lift": "What the arm's record in all slots makes of slot_mean, as a factor. Their product is the prior's CTR.",
    "prob_jumped": "The probability that the last period showed a lasting change: 1 where it was believed, and 0 where it was no surprise.",
    "sharpening": "How many times smaller the variance of the draws behind share is than that of the posterior behind prob_best.",
    "bid": "What one unit of reward is worth, if the arms list says.",
    "min_share": "The least share that the arms list allows.",
    "max_share": "The greatest share that the arms list allows.",
    "as_of": "The end of the last period applied.",
    "discount": "What alpha and gamma were multiplied by in the last period.",
    "fatigue_rate": "Each earlier view by the same user multiplies the click rate by exp(-fatigue_rate).",
    "published_at": "When the run was published, by the wall clock.",
    "weight": "What the last period's clicks and views counted for: less where periods have luck of their own, and 0 if they were set aside.",
    "set_aside": "Why the last period was not believed: burst (this arm alone was far from what was due), doubted (it may have been the whole slot) or silent (clicks have stopped).",
    "prior_alpha": "The clicks that the prior counts for. It is never discounted.",
    "prior_gamma": "The views that the prior counts for.",
    "factor": "How far the CTR has moved since the views in gamma: with the hour, the arm's age, or what other slots and arms have shown.",
    "age": "The periods since the arm's first view in any slot.",
    "slot_clicks": "The slot's clicks in a period, lately. They set how much doubt is worth exploring.",
    "optimism": "How many of the posterior's standard deviations the draws behind share add to mean.",
    "explore": "The part of the slot's traffic that is spread evenly.",
}) }}

{% for name in ("leaders", "arm_history") %}
COMMENT ON COLUMN {{ name | identifier }}.prob_best IS 'The probability that the arm has the highest bid times lasting reward among its slot''s live arms; 0 if it is not live.';
{% endfor %}
COMMENT ON COLUMN runs.discount IS 'What alpha and gamma were multiplied by in the last period. Where each pair has its own, their mean by clicks held.';
{% for name in ("allocation", "allocation_history") %}
COMMENT ON COLUMN {{ name | identifier }}.bound_by IS 'What the share rests on, if anything: min_share, max_share, max_step, explore, probe, trial or tracking.';
{% endfor %}
