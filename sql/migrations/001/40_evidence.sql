-- One row per slot and arm: the discounted sums, through the last period applied.
CREATE TABLE evidence (
    slot {{ engine.id_type() }} NOT NULL,
    arm {{ engine.id_type() }} NOT NULL,
    last_period BIGINT,  -- the newest period in which the arm had a view
    alpha DOUBLE PRECISION NOT NULL,
    gamma DOUBLE PRECISION NOT NULL,
    spread DOUBLE PRECISION NOT NULL
);

-- One row per run, slot and arm. It holds every sum of `evidence`, so that a run's beliefs can
-- be formed again when arms change while new evidence is held back.
CREATE TABLE posterior_rows (
    run_id BIGINT NOT NULL,
    slot {{ engine.id_type() }} NOT NULL,
    arm {{ engine.id_type() }} NOT NULL,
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
    bid DOUBLE PRECISION,
    min_share DOUBLE PRECISION,
    max_share DOUBLE PRECISION
);
