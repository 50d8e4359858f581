-- Replaces a private table with `next_<name>`. Unlike UPDATE, this leaves no dead rows behind.
DROP TABLE {{ schema }}.{{ name | identifier }};
ALTER TABLE {{ schema }}.{{ ("next_" ~ name) | identifier }} RENAME TO {{ name | identifier }}
