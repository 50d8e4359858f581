-- Migrations name no schema, so that their views survive a renamed DuckDB file.
{% if dialect == "postgresql" %}
-- Even with IF NOT EXISTS, CREATE SCHEMA needs a right that the owner of a ready schema may lack.
DO $$ BEGIN
    IF to_regnamespace(quote_ident({{ schema_name }})) IS NULL THEN
        CREATE SCHEMA {{ schema }};
    END IF;
END $$;
SET search_path = {{ schema }};
{% else %}
CREATE SCHEMA IF NOT EXISTS {{ schema }};
USE {{ schema }};
{% endif %}
