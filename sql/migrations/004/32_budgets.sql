{% from "migrations/macros.sql" import describe, id_type %}
-- The list's rows for arms with a budget or a goal, each time that they changed. Times in these
-- working tables are seconds since the epoch.
CREATE TABLE terms (
    since DOUBLE PRECISION NOT NULL,  -- the start of the period from which these bids are charged
    slot {{ id_type() }},
    start {{ id_type() }},            -- how the slots' names start, where the row has many
    arm {{ id_type() }} NOT NULL,
    campaign {{ id_type() }} NOT NULL,
    bid DOUBLE PRECISION NOT NULL,
    starts_at DOUBLE PRECISION,
    ends_at DOUBLE PRECISION,
    listed BOOLEAN NOT NULL           -- false for a row that has left, whose spend still counts
);

-- One row per period and campaign: `cells` at the bids of the time.
CREATE TABLE charges (
    period_start DOUBLE PRECISION NOT NULL,
    campaign {{ id_type() }} NOT NULL,
    spend DOUBLE PRECISION NOT NULL,
    views DOUBLE PRECISION NOT NULL
);

-- At most one row: the periods for which `charges` is up to date.
CREATE TABLE charged (first BIGINT NOT NULL, before BIGINT NOT NULL);

-- The newest periods' views by slot, and the part of the slot's requests that was left unfilled.
CREATE TABLE traffic (
    period BIGINT NOT NULL,
    slot {{ id_type() }} NOT NULL,
    views DOUBLE PRECISION NOT NULL,
    unfilled DOUBLE PRECISION NOT NULL
);

-- One row per run and campaign: its Prices and its Plan, as estimator/allocation names them.
CREATE TABLE plans (
    run_id BIGINT NOT NULL,
    campaign {{ id_type() }} NOT NULL,
    binding INTEGER NOT NULL,
    price DOUBLE PRECISION NOT NULL,
    trim DOUBLE PRECISION NOT NULL,
    slack DOUBLE PRECISION NOT NULL,
    ceiling DOUBLE PRECISION NOT NULL,
    scale DOUBLE PRECISION NOT NULL,
    since DOUBLE PRECISION NOT NULL,
    until DOUBLE PRECISION NOT NULL,
    ends_at DOUBLE PRECISION NOT NULL,  -- `until` by the wall clock
    spend DOUBLE PRECISION,
    views DOUBLE PRECISION
);

CREATE TABLE delivery_rows (
    run_id BIGINT NOT NULL,
    campaign {{ id_type() }} NOT NULL,
    kind TEXT NOT NULL,
    state TEXT NOT NULL,
    amount DOUBLE PRECISION NOT NULL,
    spent DOUBLE PRECISION NOT NULL,
    pending DOUBLE PRECISION NOT NULL,
    paced DOUBLE PRECISION,
    projected DOUBLE PRECISION,
    price DOUBLE PRECISION NOT NULL,
    starts_at TIMESTAMPTZ,
    ends_at TIMESTAMPTZ,
    served_until TIMESTAMPTZ
);

{% if dialect == "postgresql" %}
CREATE INDEX charges_by_period ON charges (period_start);
CREATE INDEX plans_by_run ON plans (run_id);
CREATE INDEX delivery_by_run ON delivery_rows (run_id);
{% endif %}

CREATE VIEW delivery AS
SELECT * FROM delivery_rows WHERE run_id = (SELECT live_run FROM state);

{{ describe("VIEW", {
    "delivery": "How each budget and goal stands at the live run. One row per campaign and kind.",
}, {
    "run_id": "The run that published the row.",
    "campaign": "The list's campaign, or the arm where it names none.",
    "kind": "budget, daily_budget or view_goal. A goal's figures are views, and the others' are bid times clicks.",
    "state": "binding (it sets the campaign's shares), free (it does not), short (a goal that will be missed), spent, waiting (for its flight), paused or ended.",
    "amount": "The budget or the goal.",
    "spent": "What counts shows since starts_at.",
    "pending": "What is thought to be used besides: clicks that are yet to come in, and serving since as_of.",
    "paced": "What would be used by now if the amount were spread evenly over the traffic. NULL with no end.",
    "projected": "What will be used by ends_at, at the published shares. NULL with no end or no forecast.",
    "price": "What is taken off a draw for each unit of spend, or for a view. Below 0, a goal is being helped.",
    "starts_at": "The start of the flight, or of the day.",
    "ends_at": "Its end.",
    "served_until": "When the campaign stops if no later run publishes. NULL if it is not being served, or its flight ends first.",
}) }}
