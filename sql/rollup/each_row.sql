-- One row per event, with the columns of a tally that `survey.sql` reads.
{% import "rollup/macros.sql" as rollup with context %}
SELECT
    file_number,
    {{ rollup.tick(shape) }} AS tick,
    {{ rollup.with_long_ids("problem" | safe) }} AS problem,
    slot,
    arm,
    1 AS row_count,
    views,
    clicks,
    {{ rollup.row_hash(shape) }} * {{ rollup.key_hash() }} % {{ modulus }} AS checksum,
    seconds AS first_event,
    seconds AS last_event
FROM (
    SELECT
        events.*,
        {{ rollup.key_text("slot", shape.slot_parts) }} AS slot,
        {{ rollup.key_text("arm", shape.arm_parts) }} AS arm
    FROM (
{{ events }}
    ) AS events
) AS named
