{% from "migrations/macros.sql" import id_type %}
-- One row per slot and arm: the discounted sums, through the last period applied.
CREATE TABLE evidence (
    slot {{ id_type() }} NOT NULL,
    arm {{ id_type() }} NOT NULL,
    last_period BIGINT,  -- the newest period in which the arm had a view
    alpha DOUBLE PRECISION NOT NULL,
    gamma DOUBLE PRECISION NOT NULL,
    spread DOUBLE PRECISION NOT NULL,
    effective_gamma DOUBLE PRECISION NOT NULL,
    clicks_1 DOUBLE PRECISION,
    views_1 DOUBLE PRECISION,
    clicks_6 DOUBLE PRECISION,
    views_6 DOUBLE PRECISION,
    clicks_40 DOUBLE PRECISION,
    views_40 DOUBLE PRECISION,
    clicks_1000 DOUBLE PRECISION,
    views_1000 DOUBLE PRECISION
);

-- One row per run, slot and arm. It holds every sum of `evidence`, so that a run's beliefs can
-- be formed again when arms change while new evidence is held back.
CREATE TABLE posterior_rows (
    run_id BIGINT NOT NULL,
    slot {{ id_type() }} NOT NULL,
    arm {{ id_type() }} NOT NULL,
    live BOOLEAN NOT NULL,
    alpha DOUBLE PRECISION NOT NULL,
    gamma DOUBLE PRECISION NOT NULL,
    spread DOUBLE PRECISION,
    mean DOUBLE PRECISION NOT NULL,
    mean_low DOUBLE PRECISION NOT NULL,
    mean_high DOUBLE PRECISION NOT NULL,
    prob_best DOUBLE PRECISION NOT NULL,
    noise_variance DOUBLE PRECISION,
    variance_dof DOUBLE PRECISION,
    effective_gamma DOUBLE PRECISION,
    clicks_1 DOUBLE PRECISION,
    views_1 DOUBLE PRECISION,
    clicks_6 DOUBLE PRECISION,
    views_6 DOUBLE PRECISION,
    clicks_40 DOUBLE PRECISION,
    views_40 DOUBLE PRECISION,
    clicks_1000 DOUBLE PRECISION,
    views_1000 DOUBLE PRECISION,
    slot_mean DOUBLE PRECISION,
    arm_lift DOUBLE PRECISION,
    prob_jumped DOUBLE PRECISION,
    sharpening DOUBLE PRECISION,
    bid DOUBLE PRECISION,
    min_share DOUBLE PRECISION,
    max_share DOUBLE PRECISION
);

-- One row per position, from 0 (not known) to the last that learning saw.
CREATE TABLE position_factors (position INTEGER NOT NULL, factor DOUBLE PRECISION NOT NULL);

-- One row per period that has a common factor. Any other period's is 1.
CREATE TABLE factors_by_period (period BIGINT NOT NULL, factor DOUBLE PRECISION NOT NULL);

CREATE VIEW period_factors AS
SELECT periods.period_start, coalesce(factors_by_period.factor, 1) AS factor
FROM periods
LEFT JOIN factors_by_period USING (period)
WHERE periods.period < (SELECT applied_before FROM state);

-- The slots that the model learns from, and a copy of their newest cells, so that a period's
-- factor never needs a scan of all slots. An amended cell has several rows, which add up.
CREATE TABLE sampled_slots (slot {{ id_type() }} NOT NULL);
CREATE TABLE sampled_cells AS SELECT * FROM cells;
