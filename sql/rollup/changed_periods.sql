-- One row per period in `changes`.
SELECT
    period,
    {% if shape.takes_rewards %}
    bool_or(new_views < old_views OR NOT in_new) AS lowered,
    bool_or(in_old AND (new_views <= old_views OR new_spread < old_spread)) AS withdrawn
    {% else %}
    bool_or(new_views < old_views OR new_clicks < old_clicks) AS lowered,
    bool_or(new_views < old_views OR new_clicks < old_clicks OR NOT in_new) AS withdrawn
    {% endif %}
FROM changes
GROUP BY period
