-- What a session must not inherit from its role or its server. The URL's `options` win over all
-- but the settings that results depend on. Those that this version lacks are passed over.
SELECT set_config(name, value, {{ local }})
FROM (VALUES
    ('TimeZone', 'UTC', TRUE),
    ('DateStyle', 'ISO, YMD', TRUE),
    ('standard_conforming_strings', 'on', TRUE),
    ('extra_float_digits', '3', TRUE),
    ('bytea_output', 'hex', TRUE),
    ('work_mem', '256MB', FALSE),
    ('jit', 'off', FALSE),
    -- A roll-up is one long statement, and a transaction stays open while shares are drawn.
    ('statement_timeout', '0', FALSE),
    ('transaction_timeout', '0', FALSE),
    ('idle_in_transaction_session_timeout', '0', FALSE),
    ('idle_session_timeout', '0', FALSE),
    ('lock_timeout', '10min', FALSE),
    -- In their place, the server ends the work of a client that was killed or cut off.
    ('client_connection_check_interval', CASE WHEN version() ~ 'linux' THEN '1s' ELSE '0' END, FALSE),
    ('tcp_keepalives_idle', '60', FALSE),
    ('tcp_keepalives_interval', '10', FALSE),
    ('tcp_keepalives_count', '6', FALSE)
) AS wanted (name, value, needed)
JOIN pg_settings USING (name)
WHERE needed OR source <> 'client'
