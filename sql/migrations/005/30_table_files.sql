-- For a file of a Delta or Iceberg table, the periods of its rows, as a JSON list. Such a table's
-- rows are recorded under the file '', which is listed too.
ALTER TABLE files ADD COLUMN periods TEXT;
ALTER TABLE outcome_files ADD COLUMN periods TEXT;
