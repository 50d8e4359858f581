{% from "sources/values.sql" import offset %}
-- Seconds east of UTC at a wall time. AT TIME ZONE alone takes longer than the whole roll-up.
{% for zone, table in zones.items() %}
CREATE OR REPLACE TEMP MACRO {{ ("offset in " ~ zone) | identifier }}(wall) AS {{ offset("wall" | safe, table) }};
{% endfor %}
