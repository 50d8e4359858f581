-- The earliest applied period whose counts have changed since. The update goes over it again.
ALTER TABLE state ADD COLUMN restated_from BIGINT;
UPDATE state SET restated_from = (SELECT min(period) FROM amendments);
DROP TABLE amendments;
