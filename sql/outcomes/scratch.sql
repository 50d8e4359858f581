-- Room for rows that may stream in from another database, and for what a run works out from them.
CREATE TEMPORARY TABLE outcomes_read (
    file_number INTEGER, seconds DOUBLE PRECISION, id TEXT, impression TEXT, slot TEXT, arm TEXT,
    viewed_at DOUBLE PRECISION, reward DOUBLE PRECISION, problem TEXT, is_fault BOOLEAN, copies BIGINT
);
CREATE TEMPORARY TABLE files_read (file_number INTEGER, file TEXT, written DOUBLE PRECISION);
CREATE TEMPORARY TABLE views_found (
    impression TEXT, seconds DOUBLE PRECISION, slot TEXT, arm TEXT, position INTEGER, repeat INTEGER,
    holdout BOOLEAN
);
CREATE TEMPORARY TABLE tick_periods (
    tick BIGINT, period BIGINT, starts DOUBLE PRECISION, ends DOUBLE PRECISION
);

-- The outcomes whose views' cells are to be summed again. `why` is 'new' for one that has begun to
-- count, 'views' for one whose views may have changed, and else 'other'.
CREATE TEMPORARY TABLE outcome_changes AS
SELECT *, CAST(NULL AS TEXT) AS why FROM {{ schema }}.outcome_rows WHERE FALSE
