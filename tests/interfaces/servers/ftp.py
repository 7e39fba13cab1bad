import ftplib
import logging
import threading

from harness import PASSWORD, FolderServer, authority
from OpenSSL import SSL
from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.handlers import TLS_DTPHandler, TLS_FTPHandler
from pyftpdlib.ioloop import IOLoop
from pyftpdlib.servers import FTPServer


class DataHandler(TLS_DTPHandler):
    def handle_ssl_established(self):
        """Like vsftpd and FileZilla, it serves only a connection that resumes the TLS session of the login."""
        if not SSL._lib.SSL_session_reused(self.socket._ssl):
            self.handle_failed_ssl_handshake()


class Handler(TLS_FTPHandler):
    dtp_handler = DataHandler
    tls_control_required = tls_data_required = True
    auth_failed_timeout = 0.001

    def pre_process_command(self, line, cmd, arg):
        self.remote.commands.append(cmd)
        super().pre_process_command(line, cmd, arg)

    def respond(self, resp, *args, **options):
        if resp.startswith("227") and self.remote.proxy:
            port = self.remote.proxy.relay(ftplib.parse227(resp)[1])
            resp = f"227 Entering passive mode (127,0,0,1,{port >> 8},{port & 255})."
        super().respond(resp, *args, **options)


class PyftpdlibServer(FolderServer):
    handler = Handler

    def start(self):
        self.files.mkdir()
        self.commands = []
        self.certificate, key = authority(self.folder)
        (users := DummyAuthorizer()).add_user("towpath", PASSWORD, str(self.files), perm="elradfmw")
        own = {"remote": self, "authorizer": users, "certfile": str(self.certificate), "keyfile": str(key)}
        logging.getLogger("pyftpdlib").addHandler(logging.NullHandler())
        server = FTPServer(("127.0.0.1", self.port), type("Own", (self.handler,), own), ioloop=IOLoop())
        stopped = threading.Event()

        def serve():
            while not stopped.is_set():
                server.ioloop.loop(0.01, blocking=False)
            server.close_all()

        (thread := threading.Thread(target=serve, daemon=True)).start()
        self.cleanup.callback(thread.join)
        self.cleanup.callback(stopped.set)

    def resource(self, place, port):
        login = {"user": "towpath", "password": "${secrets.server_password}", "ca_file": str(self.certificate)}
        return {"interface": "ftp", "host": "127.0.0.1", "port": port, "path": f"{place}.csv"} | login


SERVER = PyftpdlibServer
