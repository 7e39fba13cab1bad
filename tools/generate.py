"""Write the files that come from the services' declarations. A test fails when they are stale."""

import json
import pkgutil
from importlib import import_module
from pathlib import Path
from typing import Any

from towpath.data import interfaces
from towpath.data.formats import EXTENSIONS
from towpath.definitions import yaml_text
from towpath.definitions.spec import ServiceSpec
from towpath.planning.catalog import BUILTINS_FILE
from towpath.runner import functions
from towpath.sdk.signature import settings_schema

ROOT = Path(__file__).parent.parent


def generated() -> dict[Path, str]:
    specs = sorted(map(_spec, functions.builtin_references()), key=lambda spec: spec.name)
    builtins = {
        "services": [spec.model_dump() for spec in specs],
        "formats": EXTENSIONS,
        "interfaces": {found.name: _interface(found.name) for found in pkgutil.iter_modules(interfaces.__path__)},
    }
    return {
        BUILTINS_FILE: json.dumps(builtins, indent=1, ensure_ascii=False) + "\n",
        ROOT / "docs" / "services.md": _reference_page(specs),
    }


def _spec(reference: str) -> ServiceSpec:
    family = reference.partition(":")[0].rpartition(".")[2]
    return ServiceSpec(**functions.builtin(reference).spec(), function=reference, family=family)


def _interface(name: str) -> dict[str, Any]:
    return settings_schema(lambda: import_module(f"{interfaces.__name__}.{name}").SETTINGS)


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
        if settings := spec.describe_settings():
            lines += ["", "| Setting | Type | Default | What it does |", "|---|---|---|---|"]
            for name, *cells in settings:
                lines.append(f"| `{name}` | " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
        lines += ["", "Limitations:", "", *(f"- {each}" for each in spec.limitations)]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
