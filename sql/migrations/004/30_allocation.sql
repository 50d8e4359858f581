{% from "migrations/macros.sql" import describe, describe_columns %}
{% set added = {
    "ends_at": "TIMESTAMPTZ", "rank": "INTEGER", "min_share": "DOUBLE PRECISION",
    "max_share": "DOUBLE PRECISION", "draw_mean": "DOUBLE PRECISION", "draw_sd": "DOUBLE PRECISION",
    "draw_skew": "DOUBLE PRECISION", "explore": "DOUBLE PRECISION",
} %}
{% for table in ("allocation_rows", "slate_rows") %}
ALTER TABLE {{ table | identifier }} ALTER COLUMN arm DROP NOT NULL;
{% endfor %}
{% for table in ("allocation_rows", "fallback_rows") %}
{% for name, type in added.items() %}
ALTER TABLE {{ table | identifier }} ADD COLUMN {{ name | identifier }} {{ type | safe }};
{% endfor %}
{% endfor %}
ALTER TABLE runs ADD COLUMN idle_from TIMESTAMPTZ;

CREATE OR REPLACE VIEW allocation AS
SELECT * FROM allocation_rows WHERE run_id = (SELECT live_run FROM state);

CREATE OR REPLACE VIEW fallback_allocation AS
SELECT * FROM fallback_rows WHERE run_id = (SELECT live_run FROM state);

CREATE OR REPLACE VIEW allocation_history AS
SELECT
    run_id, slot, position, arm, share, share_from, share_to, thompson_share, bound_by,
    runs.as_of, runs.published_at, {{ added | map("identifier") | list }}
FROM allocation_rows
JOIN runs USING (run_id)
WHERE runs.status = 'published';

-- As before, but shares are of the views that an arm was to fill, and stop at `ends_at`.
CREATE OR REPLACE VIEW plan_cells AS
WITH ranked AS (  -- positions can be compared only where both the plan and the counts have them
    SELECT CASE
        WHEN EXISTS (SELECT 1 FROM slate_rows) THEN EXISTS (SELECT 1 FROM cells WHERE position > 1)
        ELSE FALSE
    END AS by_position
),
sides AS (
    SELECT
        period, slot, position, arm,
        CASE WHEN ends_at < period_end THEN least(
            fraction,
            CAST(extract(epoch FROM ends_at - period_start) AS DOUBLE PRECISION)
                / CAST(extract(epoch FROM period_end - period_start) AS DOUBLE PRECISION)
        ) ELSE fraction END AS fraction,
        CASE WHEN share > 1e-9 THEN share ELSE 0 END AS share,
        0 AS views, 0 AS clicks, 0 AS excess, 0 AS spread
    FROM in_force
    JOIN allocation_rows USING (run_id)
    WHERE arm IS NOT NULL AND coalesce(ends_at > period_start, TRUE)
    UNION ALL
    -- Measured from the period's mean, rewards keep their precision when cells are merged.
    SELECT
        period, slot, position, arm, 0, NULL, cells.views, cells.clicks,
        cells.clicks - cells.views * periods.clicks / greatest(periods.views, 1), spread
    FROM cells
    JOIN periods USING (period)
    WHERE period IN (SELECT period FROM in_force)
),
arms AS (
    SELECT
        period, slot, CASE WHEN (SELECT by_position FROM ranked) THEN position ELSE 1 END AS position,
        arm, sum(fraction) AS live, coalesce(sum(fraction * share), 0) AS planned,
        CASE WHEN sum(fraction) > 0.999999 THEN min(share) ELSE 0 END AS least_share,
        coalesce(max(share), 0) AS most_share,
        CAST(sum(views) AS DOUBLE PRECISION) AS views, sum(clicks) AS clicks,
        sum(spread) + greatest(
            sum(excess * excess / greatest(views, 1))
                - sum(excess) * sum(excess) / greatest(sum(views), 1), 0
        ) AS spread
    FROM sides
    GROUP BY 1, 2, 3, 4
)
SELECT
    period, slot, position, arm, views, clicks, spread,
    least_share * max(live) OVER place / greatest(sum(planned) OVER place, 1e-9) AS least_share,
    most_share * max(live) OVER place / greatest(sum(planned) OVER place, 1e-9) AS most_share,
    planned / nullif(sum(planned) OVER place, 0) AS planned_share,
    live / nullif(sum(live) OVER place, 0) AS even_share,
    sum(views) OVER place AS all_views,
    sum(CASE WHEN live > 0 THEN views ELSE 0 END) OVER place AS live_views,
    sum(CASE WHEN live > 0 THEN clicks ELSE 0 END) OVER place AS live_clicks
FROM arms
WINDOW place AS (PARTITION BY period, slot, position);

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
}) }}
{{ describe_columns(["allocation_history"], {
    "as_of": "The end of the last period applied.",
    "published_at": "When the run was published, by the wall clock.",
}) }}
{{ describe_columns(["slates", "fallback_slates"], {"arm": "The candidate for the slot; NULL where the position stays empty."}) }}
COMMENT ON COLUMN fallback_allocation.slot IS 'A composite slot with * in place of its last parts, such as home|phone|*.';
COMMENT ON COLUMN runs.idle_from IS 'From when the publication serves no arm at all, if ever.';
