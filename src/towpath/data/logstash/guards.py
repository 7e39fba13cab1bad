"""Filters that Towpath puts around the user's, where Logstash by itself would leak or lose something."""

_RESPONSE = "[@metadata][input][http_poller][response]"
_STATUS = f"{_RESPONSE}[status_code]"

FAILED_REQUESTS = f"""\
if "_http_request_failure" in [tags] or ({_STATUS} and {_STATUS} >= 300) {{
  ruby {{ code => "logger.warn('An HTTP input failed', 'status' => event.get('{_STATUS}'))" }}
  drop {{}}
}}
if {_STATUS} == 204 or {_RESPONSE}[headers][content-length] == "0" {{
  drop {{}}
}}"""
"""A failure would go to the outputs as an event that has the URL, with any secret in it, or the error page. An empty
answer would go there as an event without fields."""


def id_or_random(field: str, value: str) -> str:
    """Logstash leaves `%{[name]}` as it is where a field is missing, so all such events would share one id."""
    return f"""\
mutate {{ replace => {{ "{field}" => "{value}" }} }}
if {field} =~ /^%[{{]/ {{
  uuid {{ target => "{field}" overwrite => true }}
}}"""
