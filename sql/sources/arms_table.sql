-- One row per row of the [arms] list, in its order. Times are epoch seconds.
CREATE TABLE listed_arms (
    file_number INTEGER,
    slot VARCHAR,
    arm VARCHAR,
    active BOOLEAN,
    starts_at DOUBLE,
    ends_at DOUBLE,
    bid DOUBLE,
    min_share DOUBLE,
    max_share DOUBLE,
    problem VARCHAR
)
