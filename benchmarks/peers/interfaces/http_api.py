"""Between a CSV file and a JSON API, a page or a batch at a time, through Polars' own JSON reader and writer."""

import io
import json
import sys

import httpx2
import polars as pl

action, settings, file = sys.argv[1], json.loads(sys.argv[2]), sys.argv[3]
with httpx2.Client(headers={"Authorization": f"Bearer {settings['token']}"}, timeout=60, trust_env=False) as client:
    if action == "write":
        for index, batch in enumerate(pl.read_csv(file, infer_schema=False).iter_slices(settings["batch_rows"])):
            body, key = f'{{"data":{batch.write_json()}}}', {"Idempotency-Key": f"{settings['url']}/{index}"}
            client.post(settings["url"], content=body, headers=key).raise_for_status()
    else:
        pages, offset = [], 0
        while True:
            response = client.get(settings["url"], params=settings["query"] | {"offset": offset}).raise_for_status()
            if not len(records := pl.read_json(io.BytesIO(response.content))["data"][0]):
                break
            pages.append(records.struct.unnest())
            offset += len(records)
        pl.concat(pages, how="diagonal_relaxed").write_csv(file)
