-- Gives each outcome to its view, for every period, slot and arm that a change has touched. The
-- result depends on the stored rows alone, and not on the runs that brought them.
{% include "storage/hash_joins.sql" %}
{% set in_range %}period BETWEEN {{ first }} AND {{ last }}{% endset %}
CREATE TEMPORARY TABLE touched AS
SELECT period, slot, arm FROM {{ schema }}.cells WHERE period IN ({{ recounted }})
UNION
SELECT period, slot, arm FROM {{ schema }}.outcome_ages WHERE period IN ({{ recounted }})
UNION
{% if rows.impression %}
SELECT period, slot, arm FROM {{ schema }}.named_views
WHERE {{ in_range }} AND impression IN (SELECT impression FROM outcome_changes WHERE section = {{ section }});
{% else %}
SELECT view_period, slot, arm FROM outcome_changes WHERE section = {{ section }};
{% endif %}
{% if dialect == "postgresql" %}
ANALYZE touched;
{% endif %}

CREATE TEMPORARY TABLE credits AS
WITH usable AS NOT MATERIALIZED (
    SELECT * FROM {{ schema }}.outcome_rows
    WHERE section = {{ section }} AND problem IS NULL
        AND period BETWEEN {{ first - reach }} AND {{ [last + reach, before - 1] | min }}
),

shown AS (
    SELECT period, slot, arm, position, repeat, holdout, views
    FROM {{ schema }}.cells
    JOIN touched USING (period, slot, arm)
    WHERE {{ in_range }} AND views > 0
),

{% if rows.impression %}
ids AS (
    SELECT DISTINCT impression FROM {{ schema }}.named_views JOIN touched USING (period, slot, arm) WHERE {{ in_range }}
),

theirs AS (SELECT * FROM usable WHERE impression IN (SELECT impression FROM ids)),

views AS (  -- as in the roll-up, a view that follows another of its id closely is a retry
    SELECT *
    FROM (
        SELECT *, seconds - lag(seconds) OVER (PARTITION BY impression, slot, arm ORDER BY seconds, position = 0, position, repeat, holdout) AS gap
        FROM {{ schema }}.named_views
        WHERE period BETWEEN {{ first - 2 * reach }} AND {{ last + reach }} AND impression IN (SELECT impression FROM ids)
    ) AS named
    WHERE coalesce(gap > {{ click_window }}, TRUE)
),

-- The latest view takes it. Where one request showed several arms, they share it.
matched AS (
    SELECT *, {{ 1.0 }} / count(*) OVER (PARTITION BY digest) AS share
    FROM (
        SELECT
            views.*, digest, copies, reward, theirs.period AS came,
            max(views.seconds) OVER (PARTITION BY digest) AS latest
        FROM theirs
        JOIN views ON views.impression = theirs.impression
            AND views.seconds BETWEEN theirs.seconds - {{ window }} AND theirs.latest_view
            AND coalesce(views.slot = theirs.slot, TRUE) AND coalesce(views.arm = theirs.arm, TRUE)
    ) AS candidates
    WHERE seconds >= latest - {{ click_window }}
),

placed AS (SELECT * FROM matched JOIN shown USING (period, slot, arm, position, repeat, holdout))
{%- else %}
theirs AS (
    SELECT usable.* FROM usable
    JOIN touched ON touched.period = view_period AND touched.slot = usable.slot AND touched.arm = usable.arm
),

-- Nothing tells its position, repeat or group, so these share it by their views.
placed AS (
    SELECT
        shown.*, digest, copies, reward, theirs.period AS came, digest AS impression, 0 AS seconds,
        CAST(views AS DOUBLE PRECISION) / sum(views) OVER (PARTITION BY digest) AS share
    FROM theirs
    JOIN shown ON shown.period = view_period AND shown.slot = theirs.slot AND shown.arm = theirs.arm
)
{%- endif %}
{% if rows.id %},

-- Of the rows with one id, the earliest counts, in its newest version. Refunds may bear their order's id.
ranked AS (
    SELECT digest, seconds - lag(seconds) OVER (
        PARTITION BY id, least(reward, 0) ORDER BY seconds, written DESC, file DESC, reward DESC, digest
    ) AS since_the_same
    FROM usable
    WHERE id IN (SELECT id FROM theirs)
)
{% endif %}

SELECT
    period, slot, arm, position, repeat, holdout, views, impression, seconds, digest, copies, reward, share,
    CAST(greatest(came - period, 0) AS INTEGER) AS age,
    {% if rows.id %}
    share * CASE WHEN ranked.digest IS NULL THEN copies WHEN since_the_same <= {{ window }} THEN 0 ELSE 1 END AS weight
FROM placed
LEFT JOIN ranked USING (digest)
    {% else %}
    share * copies AS weight
FROM placed
    {% endif %}
