INSERT INTO listed_arms BY NAME
{{ arms }}
