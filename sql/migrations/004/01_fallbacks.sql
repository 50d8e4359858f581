{% from "migrations/macros.sql" import describe %}
-- As allocation_rows and slate_rows, for the slots that stand in for unseen combinations.
CREATE TABLE fallback_rows AS SELECT * FROM allocation_rows WHERE FALSE;
CREATE TABLE fallback_slate_rows AS SELECT * FROM slate_rows WHERE FALSE;

{% if dialect == "postgresql" %}
CREATE INDEX fallbacks_by_run ON fallback_rows (run_id, slot);
CREATE INDEX fallback_slates_by_run ON fallback_slate_rows (run_id, slot);
{% endif %}

CREATE VIEW fallback_allocation AS
SELECT * FROM fallback_rows WHERE run_id = (SELECT live_run FROM state);

CREATE VIEW fallback_slates AS
SELECT * FROM fallback_slate_rows WHERE run_id = (SELECT live_run FROM state);

{{ describe("VIEW", {
    "fallback_allocation": "What to serve where allocation lacks a composite slot. One row per start of a key, position and live arm.",
    "fallback_slates": "Whole pages for those slots. One row per start of a key, slate and position.",
}, {
    "run_id": "The run that published the row.",
    "slot": "A composite slot with * in place of its last parts, such as home|phone|*.",
    "position": "The place on the page, from 1.",
    "arm": "The candidate for the slot.",
    "share_from": "Where the row's part of [0, 1) starts.",
    "share_to": "Where it ends.",
}) }}
COMMENT ON COLUMN fallback_slates.slate IS 'As in slates.';
{% for name in ("share", "thompson_share", "bound_by") %}
COMMENT ON COLUMN fallback_allocation.{{ name | identifier }} IS 'As in allocation.';
{% endfor %}
