"""No container engine runs here. This is what can be checked without one."""

import re
import tomllib

import pytest
import typer
import yaml
from support import ROOT

from towpath.api.exposure import Exposure
from towpath.cli.app import _app

COMPOSE, DOCKERFILE = yaml.safe_load((ROOT / "compose.yaml").read_text()), (ROOT / "Dockerfile").read_text()
SERVICES = COMPOSE["services"]


def parsed(words):
    command = typer.main.get_command(_app(words[0]))
    while hasattr(command, "commands"):
        command, words = command.commands[words[0]], words[1:]
    return command.make_context("towpath", words).params


@pytest.mark.parametrize("name", [name for name, service in SERVICES.items() if "build" in service])
def test_its_command_parses_and_its_folders_are_mounted(name, tmp_path):
    service = SERVICES[name]
    words = service.get("command") or service["entrypoint"][-1].partition("|| towpath ")[2].split()
    mounted = [volume.split(":")[1] for volume in service["volumes"]]
    for folder in mounted:
        (tmp_path / folder[1:]).mkdir(parents=True)
    for file in ("cert.pem", "key.pem") if "/tls" in mounted else ():
        (tmp_path / "tls" / file).touch()
    words = [re.sub(r"(^|=)/", rf"\1{tmp_path}/", word) for word in words]
    options = parsed([re.sub(r"\$\{PUBLIC_URL.*", "https://towpath.example.org", word) for word in words])
    assert {value for value in service.get("environment", {}).values() if value.startswith("/")} <= set(mounted)
    if name == "server":
        assert Exposure(*(options[key] for key in ("host", "port", "url", "tls_cert", "tls_key"))).is_public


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
    compile(SERVICES["server"]["healthcheck"]["test"][-1], "healthcheck", "exec")
