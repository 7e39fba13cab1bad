from typing import TYPE_CHECKING

from towpath.client.calls import Calls

if TYPE_CHECKING:  # A plain run needs none of these.
    from towpath.views.catalogue import Import, ServiceEntry, ServiceFile


class CatalogueCalls(Calls):
    def service_catalogue(self) -> "list[ServiceEntry]":
        from towpath.views.catalogue import ServiceEntry

        return self._call("GET /service-catalogue", list[ServiceEntry])

    def export_service(self, name: str) -> "ServiceFile":
        from towpath.views.catalogue import ServiceFile

        return self._call("GET /service-catalogue/{name}/export", ServiceFile, name=name)

    def import_service(self, file: "ServiceFile", *, name: str | None = None, confirm: str | None = None) -> "Import":
        """Without `confirm`, which is the `digest` of an earlier answer, it only says what the file holds."""
        from towpath.views.catalogue import Import, ImportRequest

        body = ImportRequest(file=file, name=name, confirm=confirm)
        return self._call("POST /service-catalogue/imports", Import, body=body)
