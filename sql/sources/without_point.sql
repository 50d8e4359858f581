{# pandas writes the id 7 as the number 7.0 once a column has a gap. #}
{{ engine.replace(value, "^(-?[0-9]+)[.]0$", "$1") }}
