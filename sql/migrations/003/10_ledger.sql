-- A part that has left the source (`purged`) now stays on record as it was counted.
ALTER TABLE parts ADD COLUMN views DOUBLE PRECISION;       -- of its usable rows; NULL if unknown
ALTER TABLE parts ADD COLUMN clicks DOUBLE PRECISION;
ALTER TABLE parts ADD COLUMN most_views DOUBLE PRECISION;  -- before any small corrections
ALTER TABLE parts ADD COLUMN written DOUBLE PRECISION;     -- when its file was, in epoch seconds
ALTER TABLE parts ADD COLUMN heirs TEXT;                   -- {a newer file that repeats it: may it correct it}
ALTER TABLE parts ADD COLUMN repeated BOOLEAN;             -- they hold it all, and count in its place
ALTER TABLE parts ADD COLUMN sample TEXT;                  -- some of its rows, as JSON

ALTER TABLE state ADD COLUMN source TEXT;         -- a digest of where the events were last found
ALTER TABLE state ADD COLUMN overlap TEXT;        -- `source.overlap` at the time
ALTER TABLE state ADD COLUMN half_loaded BIGINT;  -- a newest period that has lost rows

-- What the source still held, when last read, in the periods that keep counts of purged rows.
CREATE TABLE remains AS SELECT * FROM cells WHERE FALSE;

{% if dialect == "postgresql" %}
CREATE INDEX parts_by_file ON parts (file);
CREATE INDEX remains_by_period ON remains (period);
{% endif %}
