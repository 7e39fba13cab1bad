import getpass
import os
import socket
import subprocess
from pathlib import Path

from harness import FolderServer, program


class OpenSshServer(FolderServer):
    sftp_options = ""
    launcher = ()

    def start(self):
        self.files.mkdir()
        host_keys = [self.new_key(f"host_{kind}", kind) for kind in ("ed25519", "ecdsa")]
        self.secrets = {"server_key": self.new_key("user", "ed25519").read_text()}
        self.host_key = self.fingerprint("host_ed25519")
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        options = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "AuthorizedKeysFile": self.folder / "user.pub",
            "StrictModes": "no",
            "PasswordAuthentication": "no",
            "KbdInteractiveAuthentication": "no",
            "DisableForwarding": "yes",
            "PidFile": "none",
            "Subsystem": "sftp internal-sftp",
            "ForceCommand": f"internal-sftp -d {self.files} {self.sftp_options}",
        }
        arguments = [*(f"-h{key}" for key in host_keys), *(f"-o{name}={value}" for name, value in options.items())]
        self.spawn(*self.launcher, program("sshd"), "-D", "-e", "-f", os.devnull, *arguments, keep_root=True)
        self.wait_until(lambda: socket.create_connection(("127.0.0.1", self.port)).close())

    def new_key(self, name, kind, *options):
        file = self.folder / name
        subprocess.run([program("ssh-keygen"), "-q", "-t", kind, "-N", "", "-f", file, *options], check=True)
        return file

    def fingerprint(self, name):
        return subprocess.check_output([program("ssh-keygen"), "-lf", self.folder / name], text=True).split()[1]

    def resource(self, place, port):
        login = {"user": getpass.getuser(), "private_key": "${secrets.server_key}", "host_key": self.host_key}
        return {"interface": "sftp", "host": "127.0.0.1", "port": port, "path": f"{place}.csv"} | login


SERVER = OpenSshServer
