"""Between a CSV file and an index, through a Polars table, `_bulk` and a scroll."""

import json
import sys

import httpx2
import polars as pl

action, settings, file = sys.argv[1], json.loads(sys.argv[2]), sys.argv[3]
with httpx2.Client(base_url=settings["url"], timeout=120, trust_env=False) as http:
    index = settings["index"]
    if action == "write":
        http.put(index, json={"mappings": {"date_detection": False}}).raise_for_status()
        for batch in pl.read_csv(file, infer_schema=False).iter_slices(20_000):
            body = "".join(f'{{"index":{{}}}}\n{line}\n' for line in batch.write_ndjson().splitlines())
            headers = {"Content-Type": "application/x-ndjson"}
            assert not http.post(f"{index}/_bulk?filter_path=errors", content=body, headers=headers).json()["errors"]
        http.post(f"{index}/_refresh").raise_for_status()
    else:
        wanted, parts = {"filter_path": "_scroll_id,hits.hits._source", "scroll": "1m"}, []
        page = http.post(f"{index}/_search", params=wanted, json={"size": 5000, "sort": ["_doc"]}).json()
        while "hits" in page:
            parts.append(pl.DataFrame([hit["_source"] for hit in page["hits"]["hits"]]))
            page = http.post("_search/scroll", params=wanted, json={"scroll_id": page["_scroll_id"]}).json()
        pl.concat(parts).write_csv(file)
