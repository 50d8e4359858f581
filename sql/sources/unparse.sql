-- One row: the text of a syntax tree.
SELECT json_deserialize_sql({{ tree }}) AS statement
