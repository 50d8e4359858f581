-- The rows of `cells` or `outcome_ages` that the credits change, as they are to be. A row that has
-- lost all its outcomes has NULLs.
{% include "storage/hash_joins.sql" %}
{% set key = key | map("identifier") | join(", ") | safe %}
{% set logged = "CASE WHEN reward > 0 THEN ln(reward) ELSE 0 END" | safe %}
{% set sums = {
    "clicks": "sum(weight * reward)",
    "early_clicks": "sum(weight)",
    "outcomes": "sum(CASE WHEN reward > 0 THEN weight ELSE 0 END)",
    "log_values": "sum(weight * " ~ logged ~ ")",
    "log_squares": "sum(weight * power(" ~ logged ~ ", 2))",
    "refunded": "sum(CASE WHEN reward < 0 THEN -weight * reward ELSE 0 END)",
    "spread": "greatest(sum(weight * reward * its_view_earned) - power(sum(weight * reward), 2) / max(views), 0)",
} %}
{% set columns = measures | map("identifier") | list %}
CREATE TEMPORARY TABLE credited AS
WITH now AS (
    SELECT {{ key }}{% for name in measures %}, {{ sums[name] | safe }} AS {{ name | identifier }}{% endfor %}

    FROM (
        SELECT *
        {%- if "spread" in measures and by_impression %}, sum(weight * reward) OVER (PARTITION BY impression, seconds, slot, arm) AS its_view_earned
        {%- else %}, reward AS its_view_earned{% endif %}

        FROM credits
        WHERE weight > 0
    ) AS counted
    GROUP BY {{ key }}
),

stored AS (
    SELECT {{ key }}, {{ columns }}
    FROM {{ table }}
    JOIN touched USING (period, slot, arm)
    WHERE period BETWEEN {{ first }} AND {{ last }} AND {{ columns[0] }} IS NOT NULL
)

SELECT {{ key }}{% for column in columns %}, now.{{ column }}{% endfor %}

FROM now
FULL JOIN stored USING ({{ key }})
-- The tolerance passes over sums that differ only by their terms' order.
WHERE now.{{ columns[0] }} IS NULL OR stored.{{ columns[0] }} IS NULL
    {% for column in columns %}
    OR abs(now.{{ column }} - stored.{{ column }}) > 1e-11 * abs(stored.{{ column }}) + 1e-9
    {% endfor %}
