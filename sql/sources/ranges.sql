{% from "sources/values.sql" import in_ranges, value_of %}
{# The bare column, so that its indexes and partitions are used. #}
{{ in_ranges(value_of(reading), ranges, nulls) }}
