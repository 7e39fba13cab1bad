"""Every service with its origin, and taking one from node to node."""

import os
import re
from hashlib import sha256

from towpath.definitions import yaml_text
from towpath.definitions.document import Document
from towpath.definitions.portable import texts_in
from towpath.definitions.service import Service
from towpath.errors import Conflict, Invalid, Problem
from towpath.node.changes import save
from towpath.node.describing import describe_packages
from towpath.node.drafts import Drafts
from towpath.node.operation import Call, operation
from towpath.planning.catalog import builtin_services
from towpath.planning.services import defined_service, service_spec
from towpath.views.access import Role
from towpath.views.catalogue import Import, ImportRequest, ServiceEntry, ServiceFile

_SECRET = re.compile(r"\$\{\s*(?:secrets\.|(?=node\.))([^}\s]+)")


@operation("GET /service-catalogue", Role.VIEWER)
async def get_service_catalogue(call: Call) -> list[ServiceEntry]:
    """Every service's origin and limitations, and why a package's service is broken."""
    await describe_packages(call.node)
    library = call.node.library
    library.refresh()
    stored = [_stored_entry(library.get("service", name)) for name in library.readable("service")]
    locked = set(library.names("service")) - {each.name for each in stored}
    stored += [
        ServiceEntry(name=name, origin="own", summary="(encrypted)", version=library.get("service", name).version)
        for name in sorted(locked)
    ]
    entries = [
        ServiceEntry(
            name=spec.name,
            summary=spec.summary,
            origin="package" if spec.package else "built-in",
            source=spec.package,
            limitations=spec.limitations,
            problem="A stored service has this name, and comes first." if library.find("service", spec.name) else None,
        )
        for spec in (*builtin_services().values(), *(spec for _, spec in sorted(library.package_specs.items())))
    ]
    broken = [
        ServiceEntry(name=name, origin="package", source=package, problem=problem)
        for name, (package, problem) in sorted(library.broken_packages.items())
    ]
    return [*entries, *broken, *stored]


def _stored_entry(document: Document) -> ServiceEntry:
    service, spec = document.model, service_spec(document)
    assert isinstance(service, Service)
    return ServiceEntry(
        name=service.name,
        summary=spec.summary,
        origin="imported" if service.imported_from else "own",
        source=service.imported_from,
        sort=service.sort,
        version=document.version,
        limitations=spec.limitations,
        requirements=service.requirements,
    )


@operation("GET /service-catalogue/{name}/export", Role.DESIGNER)
async def export_service(call: Call, name: str) -> ServiceFile:
    """A stored service as one self-contained file."""
    if name in builtin_services():
        raise Conflict(f"'{name}' is built in, so every node has it.")
    await describe_packages(call.node)
    if (spec := call.node.library.package_specs.get(name)) and not call.node.library.find("service", name):
        raise Conflict(f"'{name}' comes with the package {spec.package}. Install that on the other node.")
    document = call.node.library.get("service", name)
    definition = {key: value for key, value in document.data.items() if key != "imported_from"}
    code = document.code
    for _, reference in document.python_references():
        # Where the files lay is this node's own business.
        folder = os.path.dirname(reference.rpartition(":")[0]) or "."
        definition["python"] = os.path.basename(reference)
        code = {os.path.relpath(path, folder): text for path, text in code.items()}
    call.audit("export", f"service/{name}", f"version {document.version}")
    return ServiceFile(
        towpath_service=1,
        exported_by=_own_name(call),
        definition=definition,
        limitations=service_spec(document).limitations,
        code=code,
    )


def _own_name(call: Call) -> str:
    identity = call.node.dataspace.directory.identity
    return identity.name if identity else "a node without an identity"


@operation("POST /service-catalogue/imports", Role.ADMIN)
async def import_service(call: Call, body: ImportRequest) -> Import:
    """Say what a file holds. Only with `confirm` is its code run, to describe it, and the service stored."""
    file, library = body.file, call.node.library
    data = (
        file.definition | {"imported_from": file.exported_by or "unknown"} | ({"name": body.name} if body.name else {})
    )
    document = Document(data, library.data_root, "The imported file", follows_data_root=True)
    service = _checked(document, file.code)
    library.refresh()
    current, text = library.find("service", service.name), yaml_text.dump([data])
    replaces = current.version if current else None
    found = Import(
        name=service.name,
        exported_by=service.imported_from,
        text=text,
        code=file.code,
        requirements=service.requirements,
        limitations=list(dict.fromkeys([*_limitations(document), *file.limitations, *service.limitations])),
        secrets=sorted({name for each in (*texts_in(data), *file.code.values()) for name in _SECRET.findall(each)}),
        replaces=replaces,
        digest=sha256(ascii((text, sorted(file.code.items()), replaces)).encode()).hexdigest(),
    )
    if body.confirm is None:
        return found
    if body.confirm != found.digest:
        raise Conflict("This is not what was confirmed: the file or the stored service has changed. Look at it again.")
    drafts = Drafts(call)
    await drafts.add(document, file.code, text)
    found.version = save(call, drafts, f"Imported from {found.exported_by}")[0].version
    call.audit("import", f"service/{service.name}", found.digest)
    return found


def _limitations(document: Document) -> list[str]:
    """Those that this node knows of itself, whatever the file claims."""
    found = defined_service(document)
    return found.spec.limitations if found else []


def _checked(document: Document, code: dict[str, str]) -> Service:
    """All that can be told without running anything."""
    if not isinstance(service := document.model, Service):
        raise Invalid(document.problem(("kind",), "Only a service can be imported."))
    if document.problems:
        raise Invalid(*document.problems)
    for path in code:
        if not path.endswith(".py") or os.path.isabs(path) or ".." in path.split("/"):
            raise Invalid(Problem(f"'{path}' is not the relative path of a Python file.", "code", document.file))
    defined_service(document)
    return service
