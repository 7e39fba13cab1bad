"""From a step's resources and filter to a pipeline's text, and the environment that it refers to."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from towpath.data.interfaces import interface
from towpath.data.interfaces.base.contract import ResourceSettings
from towpath.data.interfaces.base.remote import digest
from towpath.data.logstash.plugins import TRANSLATIONS
from towpath.data.logstash.syntax import Plugin, References, Value, section, written
from towpath.definitions.command import DIRECTIONS, bound, variables
from towpath.errors import StepError

_STARTS_AS_SECTION = re.compile(r"(\s|#.*\n)*filter\s*\{")


@dataclass(frozen=True)
class Pipeline:
    text: str
    environment: dict[str, str]
    is_keyed: bool
    """Of two events with one key, the later must arrive last."""
    consumer: str | None
    """Stands for its Kafka inputs. Kafka does not repeat what a group has taken, as the other inputs do."""


def pipeline_of(resources: Mapping[str, Any], filters: str | None, schedule: str | None) -> Pipeline:
    """`resources` has the step's `inputs` and `outputs`."""
    environment = dict(variables(resources))
    plugins: dict[str, list[Plugin]] = {key: [] for key in DIRECTIONS}
    for key, index, prefix, resource in bound(resources):
        refer = References(environment, prefix, DIRECTIONS[key])
        try:
            plugin = TRANSLATIONS[key][resource["interface"]].plugin(_settings(resource), refer)
            plugins[key].append(_scheduled(plugin, schedule) if key == "inputs" else plugin)
        except StepError as error:
            raise StepError(f"Resource {index + 1} of `{key}` ({resource['interface']}): {error}") from None
    inputs, outputs = plugins["inputs"], plugins["outputs"]
    sections = [section("input", "\n".join(map(written, inputs))), *_guards(inputs)]
    if filters and filters.strip():
        # Not indented, which would change a text that spans lines.
        sections.append(filters if _STARTS_AS_SECTION.match(filters) else f"filter {{\n{filters}\n}}")
    sections += [*_guards(outputs), section("output", "\n".join(map(written, outputs)))]
    is_keyed = any(each.options.get("document_id") or each.options.get("message_key") for each in outputs)
    return Pipeline("\n".join(sections) + "\n", environment, is_keyed, _consumer(resources["inputs"]))


def _consumer(inputs: list[dict[str, Any]]) -> str | None:
    groups = sorted(
        f"{each['topic']} {each['group']} {each['brokers']}" for each in inputs if each["interface"] == "kafka"
    )
    return digest(groups) if groups else None


def _guards(plugins: list[Plugin]) -> list[str]:
    return [section("filter", guard) for guard in dict.fromkeys(each.guard for each in plugins) if guard]


def _settings(resource: dict[str, Any]) -> ResourceSettings:
    """Not through `reach`, which asks for a client library that Logstash does not use."""
    own = dict(resource)
    try:
        return interface(own.pop("interface")).model.model_validate(own)
    except ValidationError as error:
        raise StepError(f"{error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None


def _scheduled(plugin: Plugin, schedule: str | None) -> Plugin:
    if plugin.name == "kafka":
        return plugin
    if not schedule:
        raise StepError('Logstash reads all of it each time. Say when, such as `schedule: "0 * * * *"` in the step.')
    cron = f"{schedule} UTC"
    when: Value = {"cron": cron} if plugin.name == "http_poller" else cron
    return replace(plugin, options=plugin.options | {"schedule": when})
