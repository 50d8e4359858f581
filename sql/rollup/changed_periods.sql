-- One row per period in `changes`.
SELECT
    period,
    {% if shape.takes_rewards %}
    bool_or(new_views < old_views OR NOT in_new) AS lowered
    {% else %}
    bool_or(new_views < old_views OR new_clicks < old_clicks) AS lowered
    {% endif %}
FROM changes
GROUP BY period
