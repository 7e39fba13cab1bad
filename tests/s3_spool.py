"""A real MinIO for spools. Each home gets a prefix of its own in it."""

import atexit
from contextlib import ExitStack
from functools import cache
from hashlib import sha256
from pathlib import Path

from servers.s3 import MinioServer

from towpath.spool import SpoolPlace


class SpoolServer(MinioServer):
    def place(self, home, port=None):
        prefix = sha256(bytes(Path(home).resolve())).hexdigest()[:16]
        endpoint = f"http://127.0.0.1:{port or self.port}"
        return SpoolPlace(f"s3://bucket/{prefix}", endpoint, "us-east-1", *self.secrets.values())

    def variables(self, home, port=None):
        place = self.place(home, port)
        return {
            "TOWPATH_SPOOL": place.location,
            "TOWPATH_SPOOL_ENDPOINT": place.endpoint,
            "TOWPATH_SPOOL_ACCESS_KEY_ID": place.access_key_id,
            "TOWPATH_SPOOL_SECRET_ACCESS_KEY": place.secret_access_key,
        }

    def keys(self, home):
        prefix = self.place(home).location.rpartition("/")[2]
        return sorted(each["path"].removeprefix(f"{prefix}/") for each in self.bucket.list(prefix).collect())


@cache
def shared_minio():
    atexit.register((until_exit := ExitStack()).close)
    return until_exit.enter_context(SpoolServer())
