-- The start of the period in which each campaign's count begins.
CREATE TEMPORARY TABLE flights (campaign {{ engine.id_type() }}, since DOUBLE PRECISION)
