-- Holds a roll-up that ran here, or makes room for one that streams in from another database.
{% import "rollup/macros.sql" as rollup with context %}
{% if query is defined %}
CREATE TEMPORARY TABLE {{ table }} AS
{{ query }}
{% else %}
CREATE TEMPORARY TABLE {{ table }} (
    file_number INTEGER, tick BIGINT, problem TEXT, slot TEXT, arm TEXT, position INTEGER,
    repeat INTEGER, holdout BOOLEAN, row_count BIGINT, views BIGINT, clicks DOUBLE PRECISION,
    spread DOUBLE PRECISION, checksum BIGINT,
    first_event DOUBLE PRECISION, last_event DOUBLE PRECISION{{ rollup.sums(shape, "@ DOUBLE PRECISION") }}
)
{% endif %}
