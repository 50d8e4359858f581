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

{% macro tick(shape) %}
CAST(floor((seconds + {{ shape.tick_shift }}) / {{ shape.tick_seconds }}) AS BIGINT)
{%- endmacro %}

{# A checksum is the sum of row_hash × key_hash, modulo a prime. It therefore adds up
   across files and periods, and can be taken before or after grouping. #}
{% macro row_hash(shape) %}
{% set values %}seconds, views, clicks{% for name in shape.extras %}, {{ name | identifier }}{% endfor %}{% endset %}
{{ engine.hash(values) }}
{%- endmacro %}

{# A repaired row may differ from its rejected self in nothing but its `problem`. #}
{% macro key_hash() %}{{ engine.hash("slot, arm, problem IS NULL" | safe) }}{% endmacro %}

{# The spread of cells taken together, by Chan's rule; `centre` is their common mean. #}
{% macro pooled_spread(when) %}
sum(CASE WHEN {{ when }} THEN
    spread + CASE WHEN views > 0 THEN views * power(clicks / views - centre, 2) ELSE 0 END
ELSE 0 END)
{%- endmacro %}
