{% from "migrations/macros.sql" import describe, describe_columns %}
{% for table in ("allocation_rows", "fallback_rows") %}
ALTER TABLE {{ table | identifier }} ADD COLUMN holdout DOUBLE PRECISION;
ALTER TABLE {{ table | identifier }} ADD COLUMN holdout_share DOUBLE PRECISION;
{% endfor %}

CREATE OR REPLACE VIEW allocation AS
SELECT * FROM allocation_rows WHERE run_id = (SELECT live_run FROM state);

CREATE OR REPLACE VIEW fallback_allocation AS
SELECT * FROM fallback_rows WHERE run_id = (SELECT live_run FROM state);

CREATE OR REPLACE VIEW allocation_history AS
SELECT
    run_id, slot, position, arm, share, share_from, share_to, thompson_share, bound_by,
    runs.as_of, runs.published_at, ends_at, rank, min_share, max_share, draw_mean, draw_sd,
    draw_skew, explore, holdout, holdout_share
FROM allocation_rows
JOIN runs USING (run_id)
WHERE runs.status = 'published';

-- DuckDB forgets the comments of a view that is replaced.
{{ describe("VIEW", {
    "allocation": "What to serve now. One row per slot, position and live arm, and one for traffic that is unfilled.",
    "allocation_history": "What each run said to serve. One row per published run and row of allocation, until pruned.",
    "fallback_allocation": "What to serve where allocation lacks a composite slot. One row per start of a key, position and live arm.",
}, {
    "run_id": "The run that published the row.",
    "slot": "The place to fill.",
    "position": "The place on the page, from 1.",
    "arm": "The candidate for the slot; NULL for traffic that no arm may take.",
    "share": "The part of the requests for this slot and position that the arm gets.",
    "share_from": "Where the row's part of [0, 1) starts.",
    "share_to": "Where it ends.",
    "thompson_share": "The share by Thompson sampling alone, net of any prices, before the even spread and any limit.",
    "bound_by": "What the share rests on, if anything: min_share, max_share, max_step, explore, probe, trial, tracking, budget, daily_budget or view_goal.",
    "ends_at": "When to stop serving the row: the end of the arm's flight, or sooner if its budget or goal needs a newer run by then.",
    "rank": "The arm's place in its slot by bid times mean; 1 is the highest.",
    "min_share": "The least share that the arm may have while others are ineligible.",
    "max_share": "The greatest: that of the arms list, or less under a budget or goal, or where traffic is unfilled.",
    "draw_mean": "The mean of the draw that Thompson sampling ranks: bid times reward, net of any price.",
    "draw_sd": "Its standard deviation.",
    "draw_skew": "Its skewness.",
    "explore": "The part of the slot's traffic that is spread evenly.",
    "holdout": "The part of all keys that are held out, if any. The other columns are about the other keys.",
    "holdout_share": "The part of the held-out keys' requests that the arm gets: an even split, within min_share and max_share.",
}) }}
{{ describe_columns(["allocation_history"], {
    "as_of": "The end of the last period applied.",
    "published_at": "When the run was published, by the wall clock.",
}) }}
COMMENT ON COLUMN fallback_allocation.slot IS 'A composite slot with * in place of its last parts, such as home|phone|*.';
