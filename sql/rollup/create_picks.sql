-- One row per file and tick whose tallies are wanted. `role` is 'direct' in a new period with one
-- such tally for each cell, 'merge' in another new period, and else 'now' or 'known'.
CREATE TEMPORARY TABLE picks (file_number INTEGER, tick BIGINT, period BIGINT, role TEXT)
