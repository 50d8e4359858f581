-- One event per impression, at the time of its first view. Redelivered rows count once.
{% import "rollup/macros.sql" as rollup with context %}
SELECT
    0 AS file_number,
    coalesce(viewed_at, clicked_at) AS seconds,
    {{ rollup.key_columns(shape) }},
    {% for name in shape.extras %}
    {{ name | identifier }},
    {% endfor %}
    CAST(1 AS BIGINT) AS views,
    CASE WHEN abs(clicked_at - viewed_at) <= {{ click_window }} THEN earned ELSE {{ 0.0 }} END AS clicks,
    CASE WHEN viewed_at IS NULL THEN 'waiting' END AS problem
FROM (
    SELECT
        {{ rollup.key_columns(shape) }},
        {% for name in shape.extras %}
        min(CASE WHEN views > 0 THEN {{ name | identifier }} END) AS {{ name | identifier }},
        {% endfor %}
        min(CASE WHEN views > 0 THEN seconds END) AS viewed_at,
        min(CASE WHEN clicks <> 0 THEN seconds END) AS clicked_at,
        {% if shape.takes_rewards %}
        greatest(max(clicks), 0) + least(min(clicks), 0) AS earned
        {% else %}
        least(max(clicks), 1) AS earned
        {% endif %}
    FROM (
{{ events }}
    ) AS events
    WHERE problem IS NULL
    GROUP BY impression, {{ rollup.key_columns(shape) }}
) AS impressions
