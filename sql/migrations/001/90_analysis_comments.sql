{# What the public tables and views say of themselves. docs/tables.md is written from these. #}
{% from "migrations/macros.sql" import describe %}
{% set run_id = {"run_id": "The run that published the row."} %}
{% set slot = {"slot": "The place to fill."} %}
{% set arm = {"arm": "The candidate for the slot."} %}
{% set position = {"position": "The rank within the slot; 1 is the top."} %}
{% set period_start = {"period_start": "When the period begins."} %}
{% set as_of = {"as_of": "The end of the last period applied."} %}
{% set published_at = {"published_at": "When the run was published, by the wall clock."} %}
{% set discount = {"discount": "What a period's clicks and views are multiplied by, each period."} %}
{% set fatigue_rate = {"fatigue_rate":
    "Each earlier view by the same user multiplies the click rate by exp(-fatigue_rate)."} %}
{% set sums = {
    "alpha": "Discounted clicks, or rewards, with no prior.",
    "gamma": "Discounted views, with no prior.",
} %}
{% set belief = {
    "mean": "The expected reward per view in the coming period.",
    "mean_low": "The lower end of the central 95% interval of mean.",
    "mean_high": "The upper end of the central 95% interval of mean.",
    "prob_best": "The probability that the arm has the highest bid times expected reward among "
        "its slot's live arms; 0 if it is not live.",
} %}
{% set edges = {
    "share_from": "Serve this row when a random number in [0, 1) is at least this.",
    "share_to": "Serve this row when the random number is below this.",
} %}
{% set top_share = {"share": "The arm's share of the slot's top position."} %}

{{ describe("VIEW", {
    "counts": "What was shown and clicked. One row per finished period, slot, arm, position and repeat.",
}, period_start, slot, arm, {
    "position": "The rank within the slot; 1 is the top or unmapped, 0 unknown.",
    "repeat": "The user's earlier views of the arm; 0 if unmapped.",
    "views": "The number of views.",
    "clicks": "The number of clicks; for the normal families, the sum of rewards.",
    "spread": "For the normal families, the sum of squared distances of rewards from their mean.",
}) }}

{{ describe("VIEW", {
    "posterior": "What the live run believes. One row per slot and arm.",
    "posterior_history": "What each run believed. One row per published run, slot and arm, until pruned.",
}, run_id, slot, arm, sums, belief, as_of, discount, fatigue_rate, published_at, {
    "live": "Whether the arm could be served.",
    "spread": "For the normal families, the discounted sum of squared distances of rewards from alpha / gamma.",
    "noise_variance": "For the normal families, the variance of one view's reward.",
    "variance_dof": "For normal_unknown_variance, the degrees of freedom behind noise_variance.",
    "bid": "What one unit of reward is worth, if the arms list says.",
    "min_share": "The least share that the arms list allows.",
    "max_share": "The greatest share that the arms list allows.",
}) }}

{% set shares = {
    "share": "The probability of serving the arm at this position.",
    "thompson_share": "The share by Thompson sampling alone, before the even spread and any limit.",
    "bound_by": "The limit on which the share rests, if any.",
} %}
{{ describe("VIEW", {
    "allocation": "What to serve now. One row per slot, position and live arm.",
}, run_id, slot, position, arm, shares, edges) }}
{{ describe("VIEW", {
    "allocation_history": "What each run said to serve. One row per published run, slot, position "
        "and live arm, until pruned.",
}, run_id, slot, position, arm, shares, edges, as_of, published_at) }}

{{ describe("VIEW", {
    "slates": "Whole slates to serve, where a slot has several positions. One row per slot, slate "
        "and position.",
}, run_id, slot, position, arm, edges, {"slate": "The slate's number within the slot."}) }}

{{ describe("TABLE", {"runs": "What each run did. One row per run."},
    as_of, published_at, discount, fatigue_rate, {
    "run_id": "The run's number; later runs have higher ones.",
    "status": "running, published, held or failed.",
    "started_at": "When the run began.",
    "finished_at": "When the run ended.",
    "rows_read": "The source rows that it read.",
    "rows_rejected": "Those of them that could not be used.",
    "periods_applied": "The periods by which it moved the evidence on.",
    "message": "Why the run was held or failed, or what else it has to report.",
    "revision": "A number that identifies the counts behind the publication.",
    "parameters": "The model's parameters, set or learned, as JSON.",
    "settings_digest": "A digest of the settings behind the publication.",
    "arms_digest": "A digest of the arms list behind the publication.",
    "history_rows": "The rows that the run holds in history; 0 once pruned.",
}) }}

{{ describe("TABLE", {"checks": "The checks made before publishing. One row per run and check."}, {
    "run_id": "The run that made the check.",
    "name": "The check.",
    "passed": "Whether it passed.",
    "detail": "What it found.",
}) }}

{{ describe("VIEW", {
    "leaders": "The live arm that is likeliest to be best. One row per slot.",
}, slot, arm, belief, top_share, as_of) }}

{{ describe("VIEW", {
    "movers": "The shares that changed at the last publication. One row per slot, position and arm.",
}, slot, position, arm, {
    "share_before": "The share in the last earlier publication that history holds; 0 if it had none.",
    "share": "The share now; 0 if the arm is no longer live.",
    "change": "share less share_before.",
}) }}

{{ describe("VIEW", {
    "arm_history": "An arm's belief and share over time. One row per published run, slot and arm, "
        "until pruned.",
}, run_id, as_of, published_at, slot, arm, sums, belief, top_share) }}

{{ describe("VIEW", {
    "in_force": "Which publications were in force when. One row per finished period and "
        "publication, for the periods that history covers whole.",
}, period_start, {
    "period": "The period's number.",
    "period_end": "When the period ends.",
    "run_id": "The run whose allocation was in force.",
    "fraction": "The part of the period for which it was.",
    "clock": "published_at, or as_of for a period that ended before the first publication, as "
        "in a simulation.",
}) }}

{{ describe("VIEW", {
    "served_vs_planned": "Views beside the shares that were in force. One row per period of "
        "in_force, slot, position and arm.",
}, period_start, slot, position, arm, {
    "views": "The arm's views.",
    "served_share": "Its part of the views at this position.",
    "planned_share": "Its published share, averaged over the period.",
}) }}

{{ describe("VIEW", {
    "serving": "Whether the server followed the allocation. One row per period of in_force and slot.",
}, period_start, slot, {
    "views": "The slot's views.",
    "misplaced": "The views that would have to move to fit the plan, less those expected by chance.",
    "plan_over_even": "The log of how much likelier the views are under the plan than under an even split.",
    "off_plan": "Whether either figure is past what chance, caches and filters explain.",
}) }}
