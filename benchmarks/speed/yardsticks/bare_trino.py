"""The bare GROUP BY of the events from some time on, fetched.

Arguments: the URL, and that time.
"""

import sys
from urllib.parse import urlsplit

from trino.dbapi import connect

url, start = urlsplit(sys.argv[1]), sys.argv[2]
with connect(url.hostname, url.port, url.username, catalog="iceberg", timezone="UTC") as connection:
    connection.cursor().execute(
        f"""SELECT date_trunc('hour', ts), placement, ad, count(*), count_if(clicked)
        FROM ads.events WHERE ts >= CAST('{start}' AS TIMESTAMP WITH TIME ZONE) GROUP BY 1, 2, 3"""
    ).fetchall()
