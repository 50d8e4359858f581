{% macro formats(dates) %}
{% set clocks = [" %H:%M:%S", " %I:%M:%S %p", " %H:%M", "", " %I:%M %p", " %H:%M:%S %f",
    " %I:%M:%S %f %p", " %H", " %I %p", " %I%p", " %I:%M%p", " %I:%M:%S%p", ":%H:%M:%S"] %}
[{% for date in dates %}{% for clock in clocks %}{{ date ~ clock }}, {% endfor %}{% endfor %}]
{%- endmacro %}
{% set months = {
    "jan": "jan ene gen", "feb": "feb fev", "mar": "mar mrt mrz maa", "apr": "apr avr abr",
    "may": "may mai mag mei maj", "jun": "jun juin giu", "jul": "jul juil lug", "aug": "aug aou ago",
    "sep": "sep set", "oct": "oct okt out ott", "nov": "nov marr", "dec": "dec dez dic des",
} %}
{# Letters of the usual scripts. \pL would take longer to compile than a small file takes to read. #}
{% set letter = "[A-Za-zÀ-ÖØ-öø-\\x{1FFF}\\x{3040}-\\x{D7FF}]" | safe %}
-- How DuckDB reads text. Each macro tries the plain spelling first, which takes one cast, and gives
-- NULL for what it cannot read. A long IN list would become a join, which every row pays for.
SET lambda_syntax = 'ENABLE_SINGLE_ARROW';  -- DuckDB 2 refuses `x -> x + 1` by default

CREATE OR REPLACE TEMP MACRO unpadded(cell) AS trim(cell, {{ " \t\r\n\u00a0\u3000\u202f\ufeff\u200b" }});

CREATE OR REPLACE TEMP MACRO is_blank(cell) AS
    cell IS NULL OR cell = '' OR list_has(['', '-', '--', '—', '–', 'null', 'none', '\n'], lower(unpadded(cell)));

CREATE OR REPLACE TEMP MACRO folded(cell) AS lower(CASE WHEN strlen(cell) = length(cell) THEN trim(cell, {{ " \t\r\n" }})
    ELSE translate(unpadded(cell), {{ "０１２３４５６７８９．，％／：−’年月日時分秒\u00a0\u202f" }}, '0123456789.,%/:-    ::   ')
END);

CREATE OR REPLACE TEMP MACRO read_id(cell) AS CASE
    WHEN cell >= '0' AND NOT suffix(cell, ' ') AND strlen(cell) = length(cell)
        AND cell <> 'NULL' AND cell <> '\N' THEN cell
    WHEN NOT list_has(['', '-', '--', 'NULL', '\N', '#N/A', '#REF!', '#VALUE!'], unpadded(cell))
        THEN replace(unpadded(cell), chr(160), ' ')
END;

CREATE OR REPLACE TEMP MACRO is_rounded(id) AS
    CASE WHEN contains(id, '+') THEN regexp_full_match(id, '\d[.,]\d+[Ee]\+\d\d') ELSE FALSE END;

CREATE OR REPLACE TEMP MACRO shown(cell) AS replace(cell[:40], chr(0), '');

-- Numbers. 1.234 and 1,234 are read only if their mark is among `decimals` or `thousands`.

CREATE OR REPLACE TEMP MACRO is_either_way(cell) AS
    regexp_full_match(cell, '\D*[1-9]\d{0,2}[.,]\d{3}\D*');

CREATE OR REPLACE TEMP MACRO spelt_number(cell, decimals, thousands) AS [folded(cell)]
    .list_transform(lambda n: n
        .regexp_replace('^\((.*)\)$|^(\d.*)-$', '-\1\2')
        .regexp_replace('^(-?) ?[$€£¥￥] ?| ?[$€£¥円]$|[ ''](\d{3})', '\1\2', 'g'))
    .list_transform(lambda n: TRY_CAST(CASE
        WHEN n IN ('true', 't', 'yes', 'y') THEN '1'
        WHEN n IN ('false', 'f', 'no', 'n') THEN '0'
        WHEN is_either_way(n) THEN CASE
            WHEN contains(decimals, n[-4]) THEN replace(n, ',', '.')
            WHEN contains(thousands, n[-4]) THEN replace(n, n[-4], '')
        END
        WHEN regexp_full_match(n, '-?[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d+)?') THEN replace(n, ',', '')
        WHEN regexp_full_match(n, '-?([1-9]\d{0,2}(\.\d{3})+(,\d+)?|\d+,\d+)')
            THEN n.replace('.', '').replace(',', '.')
        ELSE n
    END AS DOUBLE))[1];

CREATE OR REPLACE TEMP MACRO read_number(cell, decimals, thousands) AS coalesce(
    CASE
        WHEN cell = '0' THEN 0
        WHEN cell >= 'A' THEN CASE lower(cell) WHEN 'false' THEN 0 WHEN 'true' THEN 1 END
        WHEN cell <> '' AND (contains(decimals, '.') OR NOT contains(cell, '.'))
            THEN TRY_CAST(cell AS DOUBLE)
    END,
    CASE WHEN cell <> '' THEN spelt_number(cell, decimals, thousands) END
);

CREATE OR REPLACE TEMP MACRO if_whole(number) AS
    [number].list_transform(lambda n: CASE WHEN n = floor(n) THEN TRY_CAST(n AS BIGINT) END)[1];

CREATE OR REPLACE TEMP MACRO read_share(cell, decimals, thousands) AS CASE
    WHEN contains(cell, '%') OR contains(cell, '％')
        THEN read_number(cell.replace('%', '').replace('％', ''), decimals, thousands) / 100
    ELSE read_number(cell, decimals, thousands)
END;

CREATE OR REPLACE TEMP MACRO read_flag(cell, decimals, thousands) AS CASE
    WHEN list_has(['', 'true', 'false', '1', '0'], lower(cell)) THEN read_number(cell, decimals, thousands)
    WHEN list_has(['on', 'active', 'enabled'], folded(cell)) THEN 1
    WHEN list_has(['off', 'inactive', 'disabled', 'paused', 'removed'], folded(cell)) THEN 0
    ELSE read_number(cell, decimals, thousands)
END;

-- Times, as epoch seconds. One that names no zone is read as if it were in UTC.

CREATE OR REPLACE TEMP MACRO may_name_zone(cell) AS
    regexp_matches(cell, '(?i)(z|utc|t)([\s\pZ]*$|-)|[+\[(]|(:|\d[ t]\d).*-');

CREATE OR REPLACE TEMP MACRO zone_parts(cell) AS regexp_extract(
    folded(cell),
    '^(.*?(?:[: t]\d\d:?|t\d{6}|[ap]\.?m\.?|:\d\d[.,]\d+)) *(z|utc|gmt|[a-z]{1,3}[sde]t)?'
        || '(?:([+-]\d\d?)(?::?(\d\d))?(?: [a-z]{3,4}| ?[(\[].*)?)?$|^(.*)$',
    ['clock', 'name', 'hours', 'minutes', 'other']
);

CREATE OR REPLACE TEMP MACRO names_zone(cell) AS CASE
    WHEN suffix(cell, 'Z') OR contains(cell, '+') THEN TRUE
    WHEN strlen(cell) = 19 AND cell LIKE '____-__-_____:__:__' THEN FALSE
    WHEN NOT may_name_zone(cell) THEN FALSE
    ELSE [zone_parts(cell)].list_transform(lambda zone: zone.name || zone.hours <> '')[1]
END;

CREATE OR REPLACE TEMP MACRO has_clock(cell) AS
    regexp_matches(cell, '(?i)\d[:：時]|\d ?[ap]\.?m\b|\dt\d|[\d日][ _]\d\d?$');

-- A name that several zones share, such as CST or IST, has no offset.
CREATE OR REPLACE TEMP MACRO zone_hours(zone) AS CASE
    WHEN zone.hours <> '' THEN zone.hours::INTEGER + (zone.hours[1] || '0' || zone.minutes)::INTEGER / 60
    ELSE MAP {'': 0, 'z': 0, 'utc': 0, 'gmt': 0, 'cet': 1, 'cest': 2, 'jst': 9, 'kst': 9,
        'edt': -4, 'est': -5, 'cdt': -5, 'mdt': -6, 'mst': -7, 'pdt': -7, 'pst': -8}[zone.name]
END;

-- By its first letters, in English and the languages of western Europe.
CREATE OR REPLACE TEMP MACRO english_month(word) AS [4, 3].list_transform(lambda letters: MAP {
    {% for month, starts in months.items() %}{% for start in starts.split() %}{{ start }}: {{ month }}, {% endfor %}{% endfor %}

}[strip_accents(word)[:letters]]).list_any_value();

-- Ordinals and small words become spaces, a weekday goes, and the month is put into English.
CREATE OR REPLACE TEMP MACRO plain_words(cell) AS [cell
    .regexp_replace('(\d)(?:st|nd|rd|th|er|º|t)|([ap]) ?(m) ?$|\b(?:at|de|of)\b|_', '\1 \2\3', 'g')
    .regexp_replace('^(?:{{ letter }}+ +)+(\d+ +{{ letter }}{3})|^(?:mon|tue|wed|thu|fri|sat|sun){{ letter }}* +', '\1')
].list_transform(lambda t: CASE WHEN regexp_matches(t, '{{ letter }}{3}')
    THEN regexp_replace(t, '{{ letter }}{3,}', english_month(regexp_extract(t, '{{ letter }}{3,}'))) ELSE t END)[1];

CREATE OR REPLACE TEMP MACRO wall_time(cell, date_order) AS
    [cell.replace('-', ' ').replace('/', ' ').replace('.', ' ').replace(',', ' ')]
    .list_transform(lambda t: rtrim(
        CASE WHEN regexp_full_match(t, '[\d :]+([ap]m)?') THEN t ELSE plain_words(t) END, ': '))
    -- A year of two digits is in this century, and a fraction stops at microseconds.
    .list_transform(lambda t: (CASE WHEN date_order = 'ymd' AND regexp_matches(t, '^\d\d \d') THEN '20' || t
        ELSE regexp_replace(t, '^(\w{1,3} +\w+ +)(\d\d( |$))', '\120\2') END)
        .regexp_replace('(:\d\d \d{6})\d+', '\1'))
    .list_transform(lambda t: CASE
        WHEN regexp_matches(t, '^\d\d? +\d\d? +\d{4}') THEN CASE date_order
            WHEN 'dmy' THEN try_strptime(t, {{ formats(["%d %m %Y"]) }})
            WHEN 'mdy' THEN try_strptime(t, {{ formats(["%m %d %Y"]) }})
        END
        WHEN regexp_matches(t, '^\d{8} ') THEN try_strptime(t, ['%Y%m%d %H%M%S'] || {{ formats(["%Y%m%d"]) }})
        WHEN regexp_matches(t, '^\d{4}') THEN try_strptime(t, {{ formats(["%Y %m %d", "%Y %b %d"]) }})
        WHEN regexp_matches(t, '\d{4}') THEN try_strptime(t, {{ formats(["%d %b %Y", "%b %d %Y"]) }})
    END)[1];

-- The shape is tested first, since a cast passes over a trailing "PM" or offset.
CREATE OR REPLACE TEMP MACRO read_time(cell, date_order) AS CASE
    WHEN strlen(cell) = 19 AND cell LIKE '____-__-_____:__:__' THEN epoch_us(TRY_CAST(cell AS TIMESTAMP)) / 1e6
    WHEN CASE WHEN suffix(cell, '+00') OR suffix(cell, 'Z') OR suffix(cell, '+00:00')
        THEN strlen(cell) > 19 AND instr(cell, '-') = 5 AND instr(cell, ':') = 14
        ELSE regexp_full_match(cell, '\d{4}-\d\d-\d\d[ T]\d\d:\d\d:[\d.]+[+-]\d\d(:\d\d)?') END
        THEN epoch_us(TRY_CAST(cell AS TIMESTAMPTZ)) / 1e6
    WHEN regexp_full_match(cell, '\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d\.\d+)?)?')
        THEN epoch_us(TRY_CAST(cell AS TIMESTAMP)) / 1e6
    WHEN NOT may_name_zone(cell) THEN epoch_us(wall_time(folded(cell), date_order)) / 1e6
    ELSE [zone_parts(cell)].list_transform(lambda zone:
        epoch_us(wall_time(zone.clock || zone.other, date_order)) / 1e6 - 3600 * zone_hours(zone))[1]
END;

-- The line of sums in a report. Only the whole of an id counts, so "Total Wine" is an ordinary name.

CREATE OR REPLACE TEMP MACRO is_total(id) AS regexp_full_match(id,
    '(?i)((grand |sub-? ?|sous-)?(totals?|totale|totaal|eindtotaal)( g[ée]n[ée]ral| geral)?'
    || '|(ins)?gesamt(ergebnis)?|(gesamt|zwischen)?summe|итого|合計|総計|小計|总计|合计|합계) ?(:.*)?');

CREATE OR REPLACE TEMP MACRO starts_total(cell) AS is_total(regexp_extract(cell, '{{ letter }}+'))
    OR regexp_matches(cell, '(?i)^\s*((grand |sub-? ?|report |overall )totals?|sum|summary|gesamt[a-z]*)\b');
