COPY {{ table }} ({{ columns | map("identifier") | list }}) FROM STDIN (FORMAT binary)
