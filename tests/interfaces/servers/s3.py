import polars as pl
from harness import INSTALLED, PASSWORD, RealServer, program
from obstore.store import S3Store
from support import paths_in


class MinioServer(RealServer):
    secrets = {"server_user": "planted-key-id", "server_password": PASSWORD}
    keeps_empty_text = False
    exempt = {"test_an_upload_that_is_swept_away_is_made_again": "S3 stages no file that anyone could see."}
    scheme, trusted = "http", {}

    def start(self):
        minio = program("minio", INSTALLED / "minio-server" / "bin")
        user, password = self.secrets.values()
        quiet = dict.fromkeys(("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"), "off")
        self.spawn("mkdir", "-p", "data/bucket").wait()
        command = (minio, "server", "data", "--address", f"127.0.0.1:{self.port}", "--certs-dir", self.folder)
        self.spawn(*command, env={"MINIO_ROOT_USER": user, "MINIO_ROOT_PASSWORD": password} | quiet)
        self.bucket = S3Store(
            "bucket",
            endpoint=f"{self.scheme}://127.0.0.1:{self.port}",
            access_key_id=user,
            secret_access_key=password,
            client_options={"allow_http": True} | self.trusted,
            retry_config={"max_retries": 0},
        )
        self.wait_until(lambda: self.bucket.put("ready", b""))

    def resource(self, place, port):
        keys = {"access_key_id": "${secrets.server_user}", "secret_access_key": "${secrets.server_password}"}
        endpoint = f"{self.scheme}://127.0.0.1:{port}"
        return {"interface": "s3", "endpoint": endpoint, "bucket": "bucket", "path": f"{place}.csv"} | keys

    def put(self, place, rows):
        self.bucket.put(f"{place}.csv", rows.write_csv().encode())

    def get(self, place):
        try:
            return pl.read_csv(bytes(self.bucket.get(f"{place}.csv").bytes()), infer_schema=False)
        except FileNotFoundError:
            return None

    def leftovers(self):
        hidden = [each["path"] for each in self.bucket.list().collect() if ".towpath" in each["path"]]
        return hidden + self.uploads()

    def uploads(self):
        """The folders in which MinIO keeps those that are unfinished."""
        return paths_in(self.folder, "data/.minio.sys/multipart/*/*")


SERVER = MinioServer
