-- Each file is read once more, which samples it and finds the exports that were counted twice.
UPDATE files SET stamp = '';

-- A table's purged periods recorded only the rows that were left.
UPDATE parts
SET first_event = date_part('epoch', periods.period_start),
    last_event = date_part('epoch', periods.period_end)
FROM periods
WHERE parts.purged AND parts.file = '' AND periods.period = parts.period;
