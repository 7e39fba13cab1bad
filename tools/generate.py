"""Write the files that come from the services' declarations, and the chart. A test fails when they are stale."""

import json
import runpy
from pathlib import Path
from typing import Any

from towpath.definitions import yaml_text
from towpath.definitions.spec import ServiceSpec
from towpath.planning.builtins import BUILTINS_FILE, modules
from towpath.runner.declarations import declarations

ROOT = Path(__file__).parent.parent


def generated() -> dict[Path, str]:
    builtins = declarations() | {"modules": modules()}
    specs = [ServiceSpec(**spec) for spec in builtins["services"]]
    chart = runpy.run_path(str(ROOT / "tools" / "chart.py"))["chart"]
    return {
        ROOT / "docs" / "images" / "speed.svg": chart((ROOT / "docs" / "performance.md").read_text(encoding="utf-8")),
        BUILTINS_FILE: json.dumps(builtins, indent=1, ensure_ascii=False) + "\n",
        ROOT / "docs" / "services.md": _reference_page(specs),
        ROOT / "docs" / "interfaces.md": _interfaces_page(builtins["interfaces"]),
    }


def _interfaces_page(schemas: dict[str, dict[str, Any]]) -> str:
    lines = ["# Interfaces", "", "<!-- Generated from the declarations by `make generate`. -->", ""]
    lines += ["[Resources](resources.md) says how to use them.", "", "| Interface | What it reaches | Extra |"]
    lines += ["|---|---|---|"]
    for name, schema in schemas.items():
        extra = f"`towpath[{schema['x-extra']}]`" if schema["x-extra"] else ""
        lines.append(f"| [`{name}`](#{name}) | {schema['description']} | {extra} |")
    for name, schema in schemas.items():
        example = {"kind": "resource", "name": f"my_{name}", "interface": name} | schema["x-example"]
        lines += ["", f"## {name}", "", schema["description"], "", "```yaml", yaml_text.dump([example]).rstrip(), "```"]
        lines += ["", f"**Delivery.** {schema['x-guarantee']}"]
        lines += _settings_table(ServiceSpec.model_construct(settings=schema))
        lines += ["", f"A step may override: `{'`, `'.join(schema['x-step-settings'])}`."]
        lines += ["", "Limitations:", "", *(f"- {each}" for each in schema["x-limitations"])]
    return "\n".join(lines) + "\n"


def _settings_table(spec: ServiceSpec) -> list[str]:
    rows = [
        f"| `{name}` | " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
        for name, *cells in spec.describe_settings()
    ]
    return ["", "| Setting | Type | Default | What it does |", "|---|---|---|---|", *rows] if rows else []


def _reference_page(specs: list[ServiceSpec]) -> str:
    lines = [
        "# Services",
        "",
        "<!-- Generated from the declarations by `make generate`. -->",
        "",
        "| Service | What it does |",
        "|---|---|",
        *(f"| [`{spec.name}`](#{spec.name}) | {spec.summary} |" for spec in specs),
    ]
    for spec in specs:
        lines += ["", f"## {spec.name}", "", spec.summary, "", "```yaml"]
        step = {"uses": spec.name} | ({"with": spec.example} if spec.example else {})
        lines += [yaml_text.dump([[step]]).rstrip(), "```"]
        lines += _settings_table(spec)
        lines += ["", "Limitations:", "", *(f"- {each}" for each in spec.limitations)]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
