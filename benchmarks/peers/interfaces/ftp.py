"""Between a CSV file and a file on an FTPS server, through a Polars table."""

import ftplib
import io
import json
import ssl
import sys

import polars as pl


class Ftps(ftplib.FTP_TLS):
    def ntransfercmd(self, cmd, rest=None):
        data, size = ftplib.FTP.ntransfercmd(self, cmd, rest)
        return self.context.wrap_socket(data, server_hostname=self.host, session=self.sock.session), size


action, settings, file = sys.argv[1], json.loads(sys.argv[2]), sys.argv[3]
with Ftps(context=ssl.create_default_context(cafile=settings["ca_file"])) as client:
    client.connect(settings["host"], settings["port"])
    client.login(settings["user"], settings["password"])
    client.prot_p()
    buffer = io.BytesIO()
    if action == "write":
        pl.read_csv(file, infer_schema=False).write_csv(buffer)
        buffer.seek(0)
        client.storbinary(f"STOR {settings['path']}", buffer, 1 << 20)
    else:
        client.retrbinary(f"RETR {settings['path']}", buffer.write, 1 << 20)
        pl.read_csv(buffer.getvalue(), infer_schema=False).write_csv(file)
