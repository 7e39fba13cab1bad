"""Between a CSV file and a URL that holds one, through a Polars table."""

import io
import json
import sys

import httpx2
import polars as pl

action, settings, file = sys.argv[1], json.loads(sys.argv[2]), sys.argv[3]
with httpx2.Client(headers={"Authorization": f"Bearer {settings['token']}"}, timeout=60, trust_env=False) as client:
    if action == "write":
        pl.read_csv(file, infer_schema=False).write_csv(buffer := io.BytesIO())
        buffer.seek(0)
        client.put(settings["url"], content=buffer).raise_for_status()
    else:
        pl.read_csv(client.get(settings["url"]).raise_for_status().content, infer_schema=False).write_csv(file)
