"""Between a CSV file and a file on an SSH server, through a Polars table and paramiko's pipelined transfers."""

import io
import json
import sys

import paramiko
import polars as pl

action, settings, file = sys.argv[1], json.loads(sys.argv[2]), sys.argv[3]
with paramiko.Transport((settings["host"], settings["port"])) as transport:
    transport.start_client()
    assert transport.get_remote_server_key().fingerprint == settings["host_key"]
    transport.auth_publickey(settings["user"], paramiko.Ed25519Key(file_obj=io.StringIO(settings["private_key"])))
    client, buffer = transport.open_sftp_client(), io.BytesIO()
    if action == "write":
        pl.read_csv(file, infer_schema=False).write_csv(buffer)
        buffer.seek(0)
        client.putfo(buffer, settings["path"])
    else:
        client.getfo(settings["path"], buffer)
        pl.read_csv(buffer.getvalue(), infer_schema=False).write_csv(file)
