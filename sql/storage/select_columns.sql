SELECT {{ columns | map("identifier") | list }} FROM {{ table }}
