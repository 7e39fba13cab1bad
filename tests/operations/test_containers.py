"""No container engine runs here. This is what can be checked without one."""

import json
import re
import signal
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from ports import free_port
from postgres_store import shared_server
from support import ROOT, Project, eventually

COMPOSE, DOCKERFILE = yaml.safe_load((ROOT / "compose.yaml").read_text()), (ROOT / "Dockerfile").read_text()
SERVICES = COMPOSE["services"]


def issue_certificate(folder):
    """From an authority that this machine does not know, and for a name that it does not have."""
    signer, key = (ec.generate_private_key(ec.SECP256R1()) for _ in "ab")
    issuer, name = map(x509.Name.from_rfc4514_string, ("CN=An authority", "CN=towpath.example.org"))
    now, pem = datetime.now(UTC), serialization.Encoding.PEM
    draft = x509.CertificateBuilder(issuer, name, key.public_key(), 1, now - timedelta(1), now + timedelta(90))
    (folder / "cert.pem").write_bytes(draft.sign(signer, hashes.SHA256()).public_bytes(pem))
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "key.pem").write_bytes(private)


class Processes:
    """The services as plain processes. Each volume is a folder, and each host is this one, at a free port."""

    def __init__(self, root):
        self.root, self.port, self.scheduler_port = root, free_port(), free_port()
        self.project = Project(root / "data", None)
        for service in SERVICES.values():
            for folder in (volume.split(":")[1] for volume in service["volumes"] if "build" in service):
                (root / folder[1:]).mkdir(mode=0o700, parents=True, exist_ok=True)

    def words(self, name):
        service = SERVICES[name]
        given = service.get("command") or service["entrypoint"][-1].partition("|| towpath ")[2].split()
        text = " ".join(re.sub(r"\$\{PUBLIC_URL.*", "https://towpath.example.org", word) for word in given)
        text = text.replace("--host scheduler", f"--host localhost --port {self.scheduler_port}")
        text = re.sub(r"(worker |=)scheduler", rf"\1localhost:{self.scheduler_port}", text)
        return [self._mounted(name, word) for word in text.split()] + [f"--port={self.port}"] * (name == "server")

    def env(self, name):
        image = dict(re.findall(r"(TOWPATH_\w+)=(\S+)", DOCKERFILE))
        env = {key: self._mounted(name, value) for key, value in SERVICES[name].get("environment", {}).items()}
        if name == "server":
            env["TOWPATH_HOME"] = self._mounted(name, image["TOWPATH_HOME"])
            env["TOWPATH_DATABASE_URL"] = shared_server().url(self.root)
        return image | {"TOWPATH_HOME": str(self.root / name)} | env

    def _mounted(self, name, word):
        if folder := re.search(r"(?:^|=)(/[\w/]+?)(/\w+\.pem)?$", word):
            assert folder[1] in [volume.split(":")[1] for volume in SERVICES[name]["volumes"]]
        return re.sub(r"(^|=)/", rf"\1{self.root}/", word)

    def is_healthy(self):
        check = SERVICES["server"]["healthcheck"]["test"][-1].replace(":8642", f":{self.port}")
        return subprocess.run([sys.executable, "-c", check], capture_output=True, check=False).returncode == 0


def test_its_commands_make_a_node_that_works(tmp_path):
    compose = Processes(tmp_path)
    project, env = compose.project, compose.env("server")
    issue_certificate(tmp_path / "tls")
    project.cli(*compose.words("certificates"), env=compose.env("certificates"))
    assert not compose.is_healthy()
    with ExitStack() as stack:
        log, started = stack.enter_context((tmp_path / "log").open("a")), []
        for name in ("scheduler", "worker-a", "server"):
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            started.append(process := project.start(*compose.words(name), env=compose.env(name), **streams))
            stack.callback(process.wait, 60)
            stack.callback(process.send_signal, signal.SIGTERM)
        eventually(lambda: all(each in (tmp_path / "log").read_text() for each in ("server.started", "worker.joined")))
        assert compose.is_healthy()
        assert "https://towpath.example.org/login#" in project.cli("user", "link", "admin", env=env).stdout
        project.write("in.csv", "a\n007\n")
        steps = [{"uses": "read", "with": {"path": "in.csv"}}, {"uses": "write", "with": {"path": "out.csv"}}]
        project.write("copy.yaml", json.dumps({"kind": "workflow", "name": "copy", "steps": steps}))
        project.cli("run", "copy.yaml", env=env)
        assert project.read("out.csv") == "a\n007\n"
        checks = {each["name"]: each["status"] for each in project.json("doctor", env=env)}
        assert {checks[name] for name in ("certificate", "cluster certificates", "cluster workers", "clock")} == {"ok"}
    assert [process.returncode for process in started] == [0, 0, 0]
    assert all(json.loads(line)["event"] for line in (tmp_path / "log").read_text().splitlines())


def test_the_files_agree_with_the_project():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert re.search(r'"\.\[(.*)\]"', DOCKERFILE)[1].split(",") == sorted(extras)
    assert re.findall(r"^USER (\d+)", DOCKERFILE, re.MULTILINE) == ["10001"]
    assert all(
        (ROOT / name).exists() for name in re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    )
    owned = re.search(r"install -d .* -m 0700 (.*)", DOCKERFILE)[1].split()
    for name, service in SERVICES.items():
        assert set(service.get("depends_on", ())) <= SERVICES.keys()
        for volume, folder, *_ in (each.split(":") for each in service["volumes"] if not each.startswith(".")):
            assert volume in COMPOSE["volumes"]
            assert folder in owned or name == "postgres"
    assert set(re.findall(r"POSTGRES_PASSWORD(:[-?])", (ROOT / "compose.yaml").read_text())) == {":?"}
