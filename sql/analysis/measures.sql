{# What a view earns, by `measure`: 'reward' is the column `clicks`, 'bid' is that times the arm's
   bid, and 'clicks' is the clicks where they are only early evidence. Of a row of counts. #}

{% macro earned() %}CASE measure WHEN 'clicks' THEN early_clicks ELSE clicks END{% endmacro %}

{% macro price() %}CASE measure WHEN 'bid' THEN coalesce(bid, 1) ELSE 1 END{% endmacro %}

{# The sum of squared distances of its views' earnings from their mean. #}
{% macro noise(kind) %}
CASE measure WHEN 'clicks' THEN early_clicks * (1 - 1 / greatest(views, 1)) ELSE
    {% if kind == "gamma_poisson" %}
    clicks * (1 - 1 / greatest(views, 1))
    {% elif kind == "beta_binomial" %}
    clicks * greatest(1 - clicks / greatest(views, 1), 0)
    {% elif kind == "orders" %}
    -- Rows that each hold many views give no spread, so their orders count as equal in value.
    greatest(spread, clicks * clicks * (1 / greatest(outcomes, 1) - 1 / greatest(views, 1)))
    {% else %}
    spread
    {% endif %}
END
{% endmacro %}
