"""Between a CSV file and an object, through a Polars table."""

import io
import json
import sys

import polars as pl
from obstore.store import S3Store

action, settings, file = sys.argv[1], json.loads(sys.argv[2]), sys.argv[3]
login = {key: settings[key] for key in ("endpoint", "access_key_id", "secret_access_key")}
store = S3Store(settings["bucket"], client_options={"allow_http": True}, **login)
if action == "write":
    pl.read_csv(file, infer_schema=False).write_csv(buffer := io.BytesIO())
    buffer.seek(0)
    store.put(settings["path"], buffer)
else:
    pl.read_csv(bytes(store.get(settings["path"]).bytes()), infer_schema=False).write_csv(file)
