import json

import httpx2
import polars as pl
from harness import INSTALLED, RealServer, program


class OpenSearchServer(RealServer):
    secrets = {}
    exactly_once = False
    rows_to_cut = 4000  # They are one request, as five times as many would be.
    exempt = {
        "test_wrong_credentials_are_refused_and_never_shown": (
            "This build has no security plugin. test_elasticsearch.py tests logins through a stand-in."
        )
    }

    def start(self):
        home = INSTALLED / "opensearch" / "libexec" / "opensearch"
        opensearch = program("opensearch", home / "bin")
        self.spawn("cp", "-r", home / "config", "config").wait()
        self.spawn("sed", "-i", f"s#logs/#{self.folder}/#", "config/jvm.options").wait()
        environment = {
            "OPENSEARCH_JAVA_HOME": str(INSTALLED / "opensearch" / "lib" / "jvm"),
            "OPENSEARCH_PATH_CONF": f"{self.folder}/config",
            "OPENSEARCH_TMPDIR": str(self.folder),
            "OPENSEARCH_JAVA_OPTS": "-Xms768m -Xmx768m -XX:-AlwaysPreTouch -XX:TieredStopAtLevel=1",
        }
        options = ["discovery.type=single-node", "network.host=127.0.0.1", f"http.port={self.port}", "transport.port=0"]
        options += [f"path.data={self.folder}/data", f"path.logs={self.folder}/logs"]
        options += ["cluster.routing.allocation.disk.threshold_enabled=false"]
        self.spawn(opensearch, *(f"-E{each}" for each in options), env=environment)
        client = httpx2.Client(base_url=f"http://127.0.0.1:{self.port}", timeout=60, trust_env=False)
        self.http = self.cleanup.enter_context(client)
        self.wait_until(lambda: self.http.get("_cluster/health?wait_for_status=yellow").raise_for_status(), 180)

    def resource(self, place, port):
        return {"interface": "elasticsearch", "url": f"http://127.0.0.1:{port}", "index": place}

    def put(self, place, rows):
        """The rows appear together, at the refresh."""
        self.http.put(place, json={"settings": {"refresh_interval": -1}})
        self.http.post(f"{place}/_delete_by_query", json={"query": {"match_all": {}}}).raise_for_status()
        body = "".join(f'{{"index":{{}}}}\n{json.dumps(row)}\n' for row in rows.to_dicts())
        headers = {"Content-Type": "application/x-ndjson"}
        assert not self.http.post(f"{place}/_bulk?refresh", content=body, headers=headers).json()["errors"]

    def get(self, place):
        if self.http.post(f"{place}/_refresh").status_code == 404:
            return None
        page, sources = self.http.post(f"{place}/_search?scroll=1m", json={"size": 10_000}).json(), []
        while hits := page["hits"]["hits"]:
            sources += [hit["_source"] for hit in hits]
            page = self.http.post("_search/scroll", json={"scroll": "1m", "scroll_id": page["_scroll_id"]}).json()
        return pl.DataFrame(sources)

    def leftovers(self):
        found = self.http.get("*-towpath-*?expand_wildcards=all").json()
        return [name for name, index in found.items() if not index["aliases"]]


SERVER = OpenSearchServer
