{% from "migrations/macros.sql" import id_type %}
-- One row per period that holds a usable event.
CREATE TABLE periods (
    period BIGINT NOT NULL,
    period_start TIMESTAMPTZ NOT NULL,
    period_end TIMESTAMPTZ NOT NULL,
    views BIGINT NOT NULL,
    clicks DOUBLE PRECISION NOT NULL
);

-- One row per period, slot, arm, position and repeat, unfinished periods included.
CREATE TABLE cells (
    period BIGINT NOT NULL,
    slot {{ id_type() }} NOT NULL,
    arm {{ id_type() }} NOT NULL,
    position INTEGER NOT NULL,  -- 1 where unmapped, 0 where unknown
    repeat INTEGER NOT NULL,    -- 0 where unmapped
    views BIGINT NOT NULL,
    clicks DOUBLE PRECISION NOT NULL,
    spread DOUBLE PRECISION NOT NULL
);

-- Changes to applied periods that `evidence` has yet to take in: a changed cell stands here
-- as it was, with sign -1, and as it is, with sign 1.
CREATE TABLE amendments AS SELECT *, 1 AS sign FROM cells;

{% if dialect == "postgresql" %}
CREATE INDEX cells_by_period ON cells (period);
CREATE INDEX parts_by_period ON parts (period);
{% endif %}

CREATE VIEW counts AS
SELECT
    periods.period_start, cells.slot, cells.arm, cells.position, cells.repeat,
    cells.views, cells.clicks, cells.spread
FROM cells
JOIN periods USING (period)
WHERE cells.period < (SELECT closed_before FROM state);
