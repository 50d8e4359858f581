{% from "migrations/macros.sql" import describe %}
ALTER TABLE posterior_rows ADD COLUMN expected_loss DOUBLE PRECISION;  -- of leaders alone

CREATE OR REPLACE VIEW leaders AS
WITH best AS (
    SELECT DISTINCT ON (slot)
        slot, arm, prob_best, mean, mean_low, mean_high, as_of, expected_loss,
        abs(mean * coalesce(bid, 1)) AS worth
    FROM posterior_rows
    JOIN runs USING (run_id)
    WHERE live AND run_id = (SELECT live_run FROM state)
    ORDER BY slot, prob_best DESC, mean DESC, expected_loss IS NULL, arm
)
SELECT
    best.slot, best.arm, best.prob_best, allocation.share,
    best.mean, best.mean_low, best.mean_high, best.as_of,
    expected_loss, coalesce(expected_loss <= 0.0005 * worth, FALSE) AS decided
FROM best
JOIN allocation ON allocation.slot = best.slot AND allocation.arm = best.arm
WHERE allocation.position = 1;

{{ describe("VIEW", {
    "leaders": "The live arm that is likeliest to be best. One row per slot.",
}, {
    "slot": "The place to fill.",
    "arm": "The candidate for the slot.",
    "prob_best": "The probability that the arm has the highest bid times lasting reward among its slot's live arms.",
    "share": "The arm's share of the top position.",
    "mean": "The expected reward per view in the coming period.",
    "mean_low": "The lower end of the central 95% interval of mean.",
    "mean_high": "The upper end of the central 95% interval of mean.",
    "as_of": "The end of the last period applied.",
    "expected_loss": "What each view is expected to earn less, in bid times reward, with this arm than with the best one. NULL until a run has worked it out for this leader.",
    "decided": "Whether expected_loss is at most 0.05% of the arm's bid times mean.",
}) }}
