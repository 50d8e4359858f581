{# The key parts that `events` holds, as plain columns: cheaper to group by than their text. #}
{% macro key_columns(shape) %}
{% for part in range(1, shape.slot_parts + 1) %}slot_{{ part }}, {% endfor %}
{% for part in range(1, shape.arm_parts + 1) %}arm_{{ part }}{% if not loop.last %}, {% endif %}{% endfor %}
{% endmacro %}

{% macro key_text(name, parts) %}
{% if parts == 0 %}
CAST('default' AS VARCHAR)
{%- elif parts == 1 %}
CAST({{ name | safe }}_1 AS VARCHAR)
{%- else %}
{% for part in range(1, parts + 1) %}
replace(replace(CAST({{ name | safe }}_{{ part }} AS VARCHAR), '\', '\\'), '|', '\|'){% if not loop.last %} || '|' || {% endif %}
{% endfor %}
{% endif %}
{% endmacro %}

{% macro with_long_ids(problem) %}
CASE
    WHEN {{ problem }} IS NOT NULL THEN {{ problem }}
    WHEN length(slot) > {{ max_id_length }} OR length(arm) > {{ max_id_length }}
        THEN 'id over {{ max_id_length }} characters: '
            || substr(CASE WHEN length(arm) > length(slot) THEN arm ELSE slot END, 1, 40)
END
{% endmacro %}

{% macro tick(shape, seconds="seconds") %}
CAST(floor(({{ seconds | safe }} + {{ shape.tick_shift }}) / {{ shape.tick_seconds }}) AS BIGINT)
{%- endmacro %}

{% macro is_held_out(shape) %}
{% if "holdout" in shape.extras %}holdout = 1{% else %}FALSE{% endif %}
{% endmacro %}

{# The columns that add up beside views and clicks, each after a comma; `each` has @ for its name. #}
{% macro sums(shape, each="@") %}
{% for name in shape.sums %}, {{ each.replace("@", name) | safe }}{% endfor %}
{% endmacro %}

{# What the source gave to a row of `cells`. Beside [outcomes], its clicks are the early ones. #}
{% macro counted(shape) %}
{% if shape.counts_in == "clicks" %}views, clicks, spread
{%- else %}views, {% if shape.counts_in %}coalesce(early_clicks, 0){% else %}{{ 0.0 }}{% endif %}, {{ 0.0 }}{% endif %}
{{- sums(shape, "coalesce(@, 0)") }}
{%- endmacro %}

{# The columns of `cells` to insert, and the values for them. #}
{% macro cell_columns(shape) %}
period, slot, arm, position, repeat, holdout, views, {% if shape.counts_in == "early_clicks" %}early_clicks, {% endif %}clicks, spread{{ sums(shape) }}
{%- endmacro %}

{% macro cell_clicks(shape, clicks) %}
{{ clicks | safe }}{% if shape.counts_in == "early_clicks" %}, 0{% endif %}
{% endmacro %}

{# A checksum is the sum of row_hash × key_hash, modulo a prime. It therefore adds up
   across files and periods, and can be taken before or after grouping. Mapping
   `holdout` leaves those of the rows outside it as they were. #}
{% macro row_hash(shape) %}
{% set values %}seconds, views, clicks{% for name in shape.extras if name != "holdout" %}, {{ name | identifier }}{% endfor %}{{ sums(shape) }}{% endset %}
{% if "holdout" in shape.extras %}CASE WHEN holdout = 1 THEN {{ engine.hash(values, 1) }} ELSE {{ engine.hash(values) }} END
{%- else %}{{ engine.hash(values) }}{% endif %}
{%- endmacro %}

{# A repaired row may differ from its rejected self in nothing but its `problem`. #}
{% macro key_hash() %}{{ engine.hash("slot, arm, problem IS NULL" | safe) }}{% endmacro %}

{# A cell's share in the spread of several, by Chan's rule; `centre` is their common mean. #}
{% macro about_centre() %}
(spread + CASE WHEN views > 0 THEN views * power(clicks / views - centre, 2) ELSE 0 END)
{%- endmacro %}

{# Of a row of `recounted`. The tolerances pass over sums that differ only by their terms' order. #}
{% macro differs() %}
(in_old <> in_new OR sums_differ
    OR old_views <> new_views
    OR abs(old_clicks - new_clicks) > 1e-14 * abs(old_clicks)
    OR abs(old_spread - new_spread) > 1e-6 * old_spread + 1e-12)
{%- endmacro %}

{% macro values(rows) %}
VALUES {% for row in rows %}({{ row }}){% if not loop.last %}, {% endif %}{% endfor %}
{% endmacro %}
