INSERT INTO schema_version VALUES ({{ version }});
RESET search_path;
