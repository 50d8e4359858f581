-- One row per source row.
SELECT *, CASE WHEN seconds IS NULL THEN 'no time' WHEN arm_1 IS NULL THEN 'no arm'
  {% if slots %}WHEN slot_1 IS NULL THEN 'no slot'{% endif %}
  WHEN views < 0 THEN 'negative views: ' || views END AS problem
FROM (SELECT CAST(file_index AS INTEGER) AS file_number,
  CAST(extract(epoch FROM CAST({{ time }} AS TIMESTAMPTZ)) AS DOUBLE PRECISION) AS seconds,
  {% for part in slots %}{{ part }} AS slot_{{ loop.index }}, {% endfor %}
  {% for part in arms %}{{ part }} AS arm_{{ loop.index }}, {% endfor %}
  {% if impression %}{{ impression }} AS impression,{% endif %}
  {% if position %}CAST({{ position }} AS INTEGER) AS position,{% endif %}
  {% if repeat %}CAST({{ repeat }} AS INTEGER) AS repeat,{% endif %}
  {% if reward_squares %}CAST({{ reward_squares }} AS DOUBLE PRECISION) AS reward_squares,{% endif %}
  CAST({{ views or 1 }} AS BIGINT) AS views,
  coalesce(CAST({{ clicks }} AS DOUBLE PRECISION), 0) AS clicks
FROM ({{ relation }}) AS source) AS typed
