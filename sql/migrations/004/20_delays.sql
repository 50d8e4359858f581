{% from "migrations/macros.sql" import describe, id_type %}
DROP TABLE sightings;
-- An arm's totals in a recent period, from each run that found them new or changed.
CREATE TABLE sightings (
    closed_before BIGINT NOT NULL,  -- the run's
    period BIGINT NOT NULL,
    arm {{ id_type() }} NOT NULL,
    views DOUBLE PRECISION NOT NULL,
    outcomes DOUBLE PRECISION NOT NULL
);
{% if dialect == "postgresql" %}
CREATE INDEX sightings_by_period ON sightings (period);
CREATE INDEX sightings_by_run ON sightings (closed_before);
{% endif %}

CREATE TABLE delay_rows (
    arm {{ id_type() }},
    age INTEGER NOT NULL,
    hours DOUBLE PRECISION NOT NULL,
    share DOUBLE PRECISION NOT NULL
);

CREATE VIEW delays AS SELECT arm, age, hours, share FROM delay_rows;

{{ describe("VIEW", {
    "delays": "How late outcomes are. One row per age for the typical arm, and for each arm that differs from it.",
}, {
    "arm": "An arm with a curve of its own, or NULL for all the others.",
    "age": "The periods from the view's to the outcome's: 0 is the same period.",
    "hours": "The hours from the start of the view's period to the end of that age.",
    "share": "The share of outcomes that is in by then. It is 1 at the oldest age at which any has come.",
}) }}

{% for column in ("outcomes", "capped_alpha", "log_values") %}
ALTER TABLE dormant ADD COLUMN {{ column | identifier }} DOUBLE PRECISION;
{% endfor %}
{% for column in ("outcomes", "capped_alpha", "order_value", "click_lift") %}
ALTER TABLE posterior_rows ADD COLUMN {{ column | identifier }} DOUBLE PRECISION;
{% endfor %}

CREATE OR REPLACE VIEW posterior_history AS
SELECT
    run_id, slot, arm, live, alpha, gamma, spread, mean, mean_low, mean_high, prob_best,
    noise_variance, variance_dof, effective_gamma, slot_mean, arm_lift, prob_jumped, sharpening,
    bid, min_share, max_share, runs.as_of, posterior_rows.discount, runs.fatigue_rate,
    runs.published_at, weight, set_aside, prior_alpha, prior_gamma, factor, age, slot_clicks,
    optimism, explore, outcomes, capped_alpha, order_value, click_lift
FROM posterior_rows
JOIN runs USING (run_id)
WHERE runs.status = 'published';

CREATE OR REPLACE VIEW posterior AS
SELECT * FROM posterior_history WHERE run_id = (SELECT live_run FROM state);

-- DuckDB forgets the comments of a view that is replaced.
{{ describe("VIEW", {
    "posterior": "What the live run believes. One row per slot and arm.",
    "posterior_history": "What each run believed. One row per published run, slot and arm, until pruned.",
}, {
    "run_id": "The run that published the row.",
    "slot": "The place to fill.",
    "arm": "The candidate for the slot.",
    "live": "Whether the arm could be served.",
    "alpha": "Discounted clicks, outcomes or rewards, with no prior. Each period makes it discount × alpha + weight × clicks.",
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
    "arm_lift": "What the arm's record in all slots, its traits and its fit to the slot's parts make of slot_mean, as a factor. Their product is the prior's CTR.",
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
    "outcomes": "With a reward under gamma_poisson, the discounted number of orders behind alpha.",
    "capped_alpha": "alpha, less the part of huge orders that is shared among all arms.",
    "order_value": "What an order is expected to be worth, net of refunds. mean is this times the rate of orders.",
    "click_lift": "What the arm's CTR multiplies the prior of its outcome rate by; NULL where clicks are not seen to predict outcomes.",
}) }}
