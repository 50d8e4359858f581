{% from "migrations/macros.sql" import describe, describe_columns %}
{% set beliefs = ["posterior", "posterior_history"] %}

{{ describe_columns(beliefs, {
    "effective_gamma": "As gamma, but each view is weighted by its period's factor, its position's factor and fatigue.",
    "slot_mean": "Under the learned model of clicks, the expected CTR of the slot's typical arm. An arm that no slot has shown starts here.",
    "arm_lift": "The part of mean / slot_mean that is credited to the arm's quality in all slots, as a factor. The rest is how it suits this slot.",
    "prob_jumped": "The probability that the arm's CTR has lately changed at a stroke. Its older counts are discounted accordingly.",
    "sharpening": "How many times smaller the variance of the draws behind share is than that of the posterior behind prob_best.",
}) }}

{{ describe_columns(beliefs, {
    "clicks_1": "Clicks in the last period. This and the longer memories are kept where the discount and the prior are both learned.",
    "views_1": "Views in the last period, weighted as for effective_gamma.",
}) }}

{% for n in (6, 40, 1000) %}
{{ describe_columns(beliefs, {
    "clicks_" ~ n: "Clicks with a memory of " ~ n ~ " periods: multiplied by 1 - 1/" ~ n ~ " each period.",
    "views_" ~ n: "Views with a memory of " ~ n ~ " periods, weighted as for effective_gamma.",
}) }}
{% endfor %}

{{ describe("TABLE", {"position_factors": "One row per position, where positions are mapped and the method is learned."}, {
    "position": "1 is the top, and 0 stands for views whose position is not known. A later position counts as the last one here.",
    "factor": "An arm's CTR at this position, over its CTR at position 1.",
}) }}

{{ describe("VIEW", {"period_factors": "One row per applied period that has counts."}, {
    "period_start": "When the period began.",
    "factor": "How much more than usual all arms were clicked in this period. 1 where arms do not swing together, or the model does not use it.",
}) }}
