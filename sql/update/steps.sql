-- One row per slot and arm: what the model has decided for the period that `recurrence` applies.
CREATE TEMPORARY TABLE steps (
    pair INTEGER,
    slot {{ engine.id_type() }},
    arm {{ engine.id_type() }},
    discount DOUBLE PRECISION,  -- 1 / (1 + drift × clicks held), unless the settings fix it
    weight DOUBLE PRECISION,    -- 1 / (1 + luck × clicks), and 0 for a period that is set aside
{% if by_arrival %}
    arrived DOUBLE PRECISION,   -- the outcomes that came in the period, from views of any age
    due DOUBLE PRECISION        -- those views, each for the share of its outcomes that fell due
{% else %}
    exposure DOUBLE PRECISION   -- for position, fatigue, and clicks that are yet to come in
{% endif %}
)
