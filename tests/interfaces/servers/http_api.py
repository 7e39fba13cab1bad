"""A JSON API that gives pages by offset and takes batches by POST."""

import msgspec
import polars as pl
from servers.http import WebServer


class ApiServer(WebServer):
    exactly_once = False
    keeps_empty_text = True
    exempt = {"test_an_empty_table_keeps_its_columns": "JSON without records names no columns."}

    def start(self):
        self.records, self.listed, self.keys = {}, {}, set()
        super().start()

    def answer(self, place, request):
        if request.method == "POST":
            if (key := request.headers["Idempotency-Key"]) not in self.keys:
                self.keys.add(key)
                batch = msgspec.json.decode(request.body, type=dict[str, list[msgspec.Raw]])["data"]
                self.records.setdefault(place, []).extend(batch)
            return 201, b"{}"
        if place not in self.records:
            return (404,)
        start, size = int(request.query["offset"]), int(request.query["limit"])
        if not start:  # A look whose pages straddled a `put` would count as a change of its own.
            self.listed[place] = self.records[place]
        return 200, msgspec.json.encode({"data": self.listed[place][start : start + size]})

    def resource(self, place, port):
        paging = {"records": "data", "paging": "offset", "query": {"limit": "5000"}, "batch_rows": 2000}
        return super().resource(place, port) | {"url": f"http://127.0.0.1:{port}/{place}", "method": "POST"} | paging

    def put(self, place, rows):
        self.records[place] = rows.to_dicts()

    def get(self, place):
        if place not in self.records:
            return None
        return pl.DataFrame(msgspec.json.decode(msgspec.json.encode(self.records[place]))).cast(pl.String)


SERVER = ApiServer
