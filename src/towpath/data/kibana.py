"""An index's data view, through Kibana's API."""

import re
from contextlib import suppress
from typing import Any

import httpx2

from towpath.data.interfaces.base.remote import digest
from towpath.data.interfaces.elasticsearch import ElasticsearchSettings
from towpath.data.interfaces.elasticsearch_parts.client import logged_in
from towpath.errors import StepError

_VIEWS = "api/data_views/data_view"
_ADVICE = {
    400: "Another data view may have this `name`. Choose a different one.",
    401: "It refused the resource's login. Check `user` and `password`, or `api_key`.",
    403: "The resource's login needs the Kibana privilege Data View Management.",
}


class DataView:
    def __init__(self, settings: ElasticsearchSettings) -> None:
        assert settings.kibana_url
        self._settings, self._kibana = settings, settings.kibana_url.rstrip("/")
        # The same for every run, so that dashboards that are built on it keep working.
        # Kibana wants it to be unique across all spaces.
        space = found[1] if (found := re.search(r"/s/([^/]+)$", self._kibana)) else "default"
        self._id = f"towpath-{digest((space, settings.index))}"

    @property
    def url(self) -> str:
        return f"{self._kibana}/app/discover#/?_a=(index:'{self._id}')"

    def ensure(self, name: str, time_field: str | None) -> str:
        """Say what was done. Creating it with `override` would lose what people have added to it in Kibana."""
        wanted = {"title": self._settings.index, "name": name} | ({"timeFieldName": time_field} if time_field else {})
        try:
            with logged_in(self._settings, self._kibana, self._settings.kibana_ca_file) as http:
                http.headers["kbn-xsrf"] = "true"
                return self._ensure(http, wanted)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                advice = "Check `kibana_url`, or set `kibana_ca_file`."
                raise StepError(f"The certificate of {self._kibana} is not trusted. {advice}") from None
            advice = "Check `kibana_url` and the network."
            raise StepError(f"The connection to {self._kibana} failed. {advice}", retryable=True) from None

    def _ensure(self, http: httpx2.Client, wanted: dict[str, str]) -> str:
        path = f"{_VIEWS}/{self._id}"
        if (found := http.get(path)).status_code == 404:
            created = http.post(_VIEWS, json={"data_view": wanted | {"id": self._id, "allowNoIndex": True}})
            # Another run may have been faster.
            if created.is_success or (found := http.get(path)).status_code == 404:
                self._view_in(created)
                return "Created"
        if wanted.items() <= self._view_in(found).items():
            return "Found"
        self._view_in(http.post(path, json={"data_view": wanted}))
        return "Updated"

    def _view_in(self, response: httpx2.Response) -> dict[str, Any]:
        if not response.is_success:
            passing = (status := response.status_code) in (409, 429) or status >= 500
            advice = _ADVICE.get(status, "It is busy or unwell." if passing else "Check `kibana_url`.")
            raise StepError(f"Kibana at {self._kibana} answered HTTP {status}. {advice}", retryable=passing)
        with suppress(ValueError, LookupError, TypeError):
            return dict(response.json()["data_view"])
        raise StepError(f"{self._kibana} does not answer as Kibana does. Check `kibana_url`.")
