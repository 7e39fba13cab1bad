"""`prepare` in DuckDB, which has no HMAC but has the two hashes that make one."""

import os
import sys

import duckdb

key = os.environ["TOWPATH_SECRET_PSEUDONYM_KEY"].encode().ljust(64, b"\0")
inner, outer = (bytes(byte ^ pad for byte in key).hex() for pad in (0x36, 0x5C))
duckdb.execute(f"""
    COPY (
        SELECT * EXCLUDE (name) REPLACE (
            sha256(unhex('{outer}') || unhex(sha256(unhex('{inner}') || encode(lower(trim(email)))))) AS email,
            strftime(strptime(createdAt, '%Y-%m-%dT%H:%M:%SZ'), '%d/%m/%Y') AS createdAt
        )
        FROM read_csv('{sys.argv[1]}', all_varchar = true)
        WHERE amount::DOUBLE > 0
    ) TO '{sys.argv[2]}' (HEADER)
""")
