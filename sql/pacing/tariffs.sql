-- Which campaign pays for an arm's clicks, and how much, over a stretch of periods.
CREATE TEMPORARY TABLE tariffs (
    slot {{ engine.id_type() }},
    arm {{ engine.id_type() }},
    campaign {{ engine.id_type() }},
    bid DOUBLE PRECISION
)
