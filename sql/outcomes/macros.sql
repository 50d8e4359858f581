{% macro in_spans(column, spans) %}
(FALSE{% for first, last in spans %} OR {{ column | safe }} BETWEEN {{ first }} AND {{ last }}{% endfor %})
{%- endmacro %}

{# The stored rows that this reading has looked for: those of some files, or of a table's periods. #}
{% macro looked_for(scope) %}
(file IN ({{ scope.files }}){% if scope.before is not none %} AND (period IS NULL
    OR period < {{ scope.before }}{% if scope.since is not none %} AND period >= {{ scope.since }}{% endif %}){% endif %})
{%- endmacro %}
