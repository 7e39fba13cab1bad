"""The user's own Logstash and Kibana."""

from typing import Annotated, Any

from pydantic import WithJsonSchema

from towpath.data.interfaces import reach
from towpath.data.interfaces.elasticsearch import ElasticsearchSettings
from towpath.data.kibana import DataView
from towpath.data.logstash import process
from towpath.data.logstash.pipeline import pipeline_of
from towpath.data.logstash.plugins import TRANSLATIONS
from towpath.definitions.command import HONOURED, INTERFACES, NEEDED, NEEDED_IN_STEP, RUNS_CODE, bindings_schema, bound
from towpath.sdk import Field, Step, service


def _for_logstash(key: str, description: str, needs: dict[str, dict[str, list[str]]]) -> WithJsonSchema:
    honoured = {interface: each.honoured for interface, each in TRANSLATIONS[key].items()}
    demands = {INTERFACES: list(honoured), HONOURED: honoured, **needs}
    return WithJsonSchema(bindings_schema(description, demands) | {"minItems": 1})


_NEEDS = {
    NEEDED: {"kafka": ["group"]},  # Two pipelines in the default group would each get only a part of a topic.
    NEEDED_IN_STEP: {"elasticsearch": ["schedule"], "http": ["schedule"]},
}
_SOURCES = _for_logstash("inputs", "Elasticsearch, HTTP and Kafka resources that it reads.", _NEEDS)
_SINKS = _for_logstash("outputs", "Elasticsearch, HTTP and Kafka resources, each of which gets every event.", {})
_ONE_INDEX = WithJsonSchema(
    bindings_schema(
        "One Elasticsearch resource that has a `kibana_url`.",
        {
            INTERFACES: ["elasticsearch"],
            # A data view would show the documents that a query leaves out.
            HONOURED: {"elasticsearch": [key for key in ElasticsearchSettings.model_fields if key != "query"]},
            NEEDED: {"elasticsearch": ["kibana_url"]},
        },
    )
    | {"minItems": 1, "maxItems": 1}
)


@service(
    binds=True,
    keeps_running=True,
    limitations=[
        "It follows the documentation of Logstash 9, and is tested only against a stand-in, never Logstash itself.",
        "Logstash must be installed on the worker. It runs under the worker's account and is not sandboxed.",
        "Nothing is staged. Events from Kafka wait in a queue on the worker's disk, so after a crash some come twice."
        " Only a start on the same machine delivers them.",
        "An Elasticsearch or HTTP input is read in full at each `schedule`. Without `keys`, an index gets it again.",
        "Logstash adds `@timestamp` and `@version`, and has its own rules for bad events, retries and failed requests.",
        "It drops an event that an output refuses for good, as for a mapping or a size, and writes it to the log.",
        "An event that lacks the field in an index's `keys` gets a random id. All that lack `key_column` share a key.",
        "Healthy means that the pipeline runs, not that its servers answer. Watch the log.",
        "Logstash's Elasticsearch plugins refuse OpenSearch.",
    ],
    example={"schedule": "*/5 * * * *", "logstash_filter": 'mutate { remove_field => ["email", "message"] }'},
)
def logstash(
    *,
    inputs: Annotated[list[dict[str, Any]], _SOURCES],
    outputs: Annotated[list[dict[str, Any]], _SINKS],
    schedule: Annotated[
        str | None,
        Field(
            pattern=r"^[\w*,/-]+( [\w*,/-]+){4}$",
            description="When Elasticsearch and HTTP inputs are read, which need it: five cron fields, in UTC.",
        ),
    ] = None,
    logstash_filter: Annotated[
        str | None,
        Field(
            description="For admins: filter plugins, in Logstash's language. `${…}` in it is Logstash's own.",
            json_schema_extra={RUNS_CODE: True},
        ),
    ] = None,
    program: Annotated[
        str,
        Field(
            pattern=r"^(/.+|[^/]+)$",
            description="For admins: a name on the worker's PATH, or an absolute path.",
            json_schema_extra={RUNS_CODE: True},
        ),
    ] = "logstash",
    step: Step,
) -> None:
    """Keep your Logstash running on a pipeline that is written from resources."""
    pipeline = pipeline_of({"inputs": inputs, "outputs": outputs}, logstash_filter, schedule)
    step.log(f"The pipeline:\n{pipeline.text}")
    process.keep_running(program, pipeline, step)


@service(
    binds=True,
    reports=["name", "index", "url"],
    limitations=[
        "It follows the documentation of Kibana 8 and 9, and is tested only against a stand-in, never Kibana itself.",
        "An index has one such data view in a space, which all workflows share. Towpath never deletes it.",
        "It acts at once: the data view stays if the run fails later. Previews and dry runs leave the step out.",
        "Who sees the documents in Kibana is up to Kibana's roles, not Towpath's.",
    ],
    example={"name": "Visits", "time_field": "@timestamp"},
)
def kibana(
    *,
    inputs: Annotated[list[dict[str, Any]], _ONE_INDEX],
    name: Annotated[str | None, Field(description="What Kibana calls it. Default: `INDEX (Towpath)`.")] = None,
    time_field: Annotated[
        str | None, Field(description="The date that Kibana filters by. Left out, it stays as it is in Kibana.")
    ] = None,
    step: Step,
) -> None:
    """Create or update the data view for an index in your Kibana."""
    [(*_, resource)] = bound({"inputs": inputs})
    settings = reach({"resource": resource}).settings
    view, name = DataView(settings), name or f"{settings.index} (Towpath)"
    step.log(f"{view.ensure(name, time_field)} the data view {view.url}")
    step.report(name=name, index=settings.index, url=view.url)
