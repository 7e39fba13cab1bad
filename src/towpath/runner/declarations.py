"""What the built-in services, formats and interfaces declare, as the JSON that `planning.builtins` reads."""

import inspect
import json
from typing import Any

from towpath.data import interfaces
from towpath.data.formats import EXTENSIONS
from towpath.definitions.spec import ServiceSpec
from towpath.runner import functions
from towpath.sdk.signature import settings_schema


def declarations() -> dict[str, Any]:
    specs = sorted(map(_spec, functions.builtin_references()), key=lambda spec: spec.name)
    return {
        "services": [spec.model_dump() for spec in specs],
        "formats": EXTENSIONS,
        "interfaces": {name: _interface(name) for name in interfaces.names()},
    }


def _spec(reference: str) -> ServiceSpec:
    family = reference.partition(":")[0].rpartition(".")[2]
    return ServiceSpec(**functions.builtin(reference).spec(), function=reference, family=family)


def _interface(name: str) -> dict[str, Any]:
    declared = interfaces.interface(name)
    schema = settings_schema(lambda: declared.model)
    # What says where the resource is comes first, in forms too; then what it shares with other interfaces.
    own = ["path", *declared.model.__annotations__]
    keys = [field.alias or key for key, field in declared.model.model_fields.items() if key in own]
    schema["properties"] = {key: schema["properties"][key] for key in (*keys, *schema["properties"])}
    return schema | {
        "description": (inspect.getdoc(declared) or "").partition("\n")[0],
        "x-guarantee": declared.guarantee,
        "x-limitations": list(declared.limitations),
        "x-extra": declared.extra,
        "x-example": dict(declared.example),
        "x-step-settings": list(declared.step_settings),
        "x-one-of": list(declared.one_of),
    }


if __name__ == "__main__":
    print(json.dumps(declarations()))
