INSERT INTO {{ table }} ({{ columns | map("identifier") | list }}) SELECT * FROM incoming_rows
