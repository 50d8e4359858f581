-- One row per file and tick whose tallies are to count. `route` is 'direct' for a new period
-- with one such tally for each cell, 'merge' for another new period, else 'compare'.
CREATE TEMPORARY TABLE picks (file_number INTEGER, tick BIGINT, period BIGINT, route TEXT)
