from towpath.client.calls import Calls
from towpath.views.catalogue import Import, ImportRequest, ServiceEntry, ServiceFile


class CatalogueCalls(Calls):
    def service_catalogue(self) -> list[ServiceEntry]:
        return self._call("GET /service-catalogue", list[ServiceEntry])

    def export_service(self, name: str) -> ServiceFile:
        return self._call("GET /service-catalogue/{name}/export", ServiceFile, name=name)

    def import_service(self, file: ServiceFile, *, name: str | None = None, confirm: str | None = None) -> Import:
        """Without `confirm`, which is the `digest` of an earlier answer, it only says what the file holds."""
        return self._call(
            "POST /service-catalogue/imports", Import, body=ImportRequest(file=file, name=name, confirm=confirm)
        )
